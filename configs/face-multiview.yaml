# Faces in any pose, from boxes in whole scenes; `make face-multiview` trains it.
# It is grey, so that it does as well in old and infrared pictures, and cannot go by the colour of skin.
dataset: {window: 16x20, held_out: 0.03}
jitter: {angle: 15, scale: 1.15, defocus: 0.1, occlusion: 0.1, harshness: 0.03}
boosting: {colour: false, rule: logit, gradients_after: 10, candidates: 1500, search_samples: 4096}
cascade: {max_learners: 100, positives: 30000, negatives: 30000, memory: 5}
mining: {relight: 0.2, passes: 0.1}
verifier: {use: true, pretrained: false, steps: 64000, survivors: 2500, turns: false, crowd_balance: 0.6, hardness: 1.4, parts: 0.06, least_width: 18}
scan: {scale_factor: 1.3, smallest: [20, 1]}
presets:
  fast: {scale_factor: 1.35, step: 3, smallest: [22, 1], least_margin: 0.5, least_promise: 0.2, looks: 1}
  balanced: {scale_factor: 1.25, step: 3, least_margin: 0, least_promise: 0.1}
  thorough: {scale_factor: 1.2, step: 2, smallest: [17, 1], least_margin: 0, least_promise: 0.1, looks: 2}
