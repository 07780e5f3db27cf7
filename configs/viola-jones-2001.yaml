# Viola and Jones, "Rapid Object Detection using a Boosted Cascade of Simple Features", CVPR 2001.
dataset: {window: 24x24}
# The paper used its faces and their mirrors as they are; without jitter, late stages learn them by heart.
jitter:
  {shift: 0.4, scale: 1.04, stretch: 1.02, angle: 2, blur: 0.3, gamma: 1.5, shading: 0.2, noise: 0.1, harshness: 0.05, mirror: true}
boosting:
  features: basic
  rule: discrete
  learner: tree
  depth: 1
  shrinkage: 1
  weight_cap: 0
  search: screened
  candidates: 12000
cascade: {schedule: staged, positives: 24000, negatives: 10000, max_learners: 6061, min_deviation: 8}
stages:
  # Without `sizes`, each stage grows until it meets false_rate.
  sizes: [4, 8, 14, 22, 35, 60, 100, 200, 400, 800, 1200, 1500, 1718]
  first_hit_rates: [0.985, 0.988, 0.99, 0.991, 0.993, 0.995, 0.996, 0.996, 0.996]
  hit_rate: 0.997          # d
  false_rate: 0.5          # f
  target_false_rate: 1e-6  # F_target
  count: 38
  from_half_vote: true
mining: {object_parts: 0, passes: 2, turn_backgrounds: false, relight: 0.2}
scan: {plan: scaled, scale_factor: 1.25, scored_stages: 6, merge_overlap: 0.5, shadow_overlap: 0.2}
presets:
  fast: {min_size: 30, step: 1.5}
  balanced: {step: 1}
  thorough: {step: 1}
verifier: {use: false}
