# Faces in any pose, from boxes in whole scenes; `make face-multiview` trains it.
# The cascade is grey, so the colour of skin or light hides no face from it. The verifier learns both colour and grey.
dataset: {window: 16x20, held_out: 0.08}
jitter: {angle: 15, scale: 1.15, defocus: 0.1, occlusion: 0.1, harshness: 0.03}
boosting: {colour: false, gradients: false, rule: logit, candidates: 1500, search_samples: 4096}
cascade: {max_learners: 200, positives: 30000, negatives: 30000, min_deviation: 1, memory: 5}
mining: {relight: 0.2, passes: 0.1}
verifier:
  use: true
  pretrained: false
  large: true
  steps: 48000
  survivors: 1500
  turns: false
  crowd_balance: 0.6
  hardness: 1.4
  mined: 0.3
  parts: 0.06
  least_width: 16
  grey: 0.45
  dim: 0.06
  defocus: 0.1
  growth: 1.08 # WIDER FACE's boxes are tight, and often cut off the forehead.
scan: {scale_factor: 1.3, step: 3, smallest: [20, 1]}
presets:
  fast: {scale_factor: 1.45, step: 3, smallest: [22, 1], least_margin: 0, least_promise: 0.25, looks: 2}
  balanced: {scale_factor: 1.2, step: 3, smallest: [22, 1], least_margin: 0, least_promise: 0.15, looks: 2}
  thorough: {scale_factor: 1.15, step: 2, smallest: [18, 1], least_margin: 0, least_promise: 0.12, looks: 3}
pruning: {fast: {survivors: 210}, balanced: {survivors: 850}, thorough: {survivors: 4400}}
