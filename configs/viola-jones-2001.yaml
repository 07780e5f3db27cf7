# Viola and Jones, "Rapid Object Detection using a Boosted Cascade of Simple Features", CVPR 2001.
dataset: {window: 24x24}
# The paper used its faces and their mirrors as they are; without jitter, late stages learn them by heart.
jitter: {shift: 0.5, scale: 1.08, stretch: 1.03, angle: 2.5, blur: 0.4, gamma: 1.4, shading: 0.15, noise: 0.1, mirror: true}
boosting:
  features: basic
  rule: discrete
  learner: tree
  depth: 1
  shrinkage: 1
  weight_cap: 0
  search: screened
  candidates: 12000
cascade: {schedule: staged, positives: 30000, negatives: 10000, max_learners: 6100, min_deviation: 8}
stages:
  # Without `sizes`, each stage grows until it meets false_rate.
  sizes: [5, 10, 20, 30, 50, 75, 100, 150, 250, 400, 700, 1100, 1500, 1600]
  first_hit_rates: [0.99, 0.992, 0.993, 0.994, 0.995]
  hit_rate: 0.996          # d
  false_rate: 0.5          # f
  target_false_rate: 1e-6  # F_target
  count: 38
  from_half_vote: true
mining: {object_parts: 0, passes: 1}
scan: {plan: scaled, scale_factor: 1.25, scored_stages: 6}
presets:
  fast: {min_size: 30, step: 1.5}
  balanced: {step: 1}
  thorough: {step: 1}
verifier: {use: false}
