# Fasel, Fortenberry and Movellan, "A generative framework for real time object detection and classification", 2005.
dataset:
  window: 24x24
jitter: {shift: 0.5, scale: 1.1, stretch: 1.03, angle: 2.5, blur: 0.4, gamma: 1.4, shading: 0.15, noise: 0.1}
boosting:
  features: fasel
  rule: gentle
  learner: table
  bins: 16
  shrinkage: 1
cascade:
  schedule: soft
  reject_every: 1
  max_learners: 1000
  miss_rate: 0.02
mining: {object_parts: 0, passes: 2}
scan: {scale_factor: 1.25}
presets:
  fast: {step: 2}
  balanced: {step: 1}
  thorough: {step: 1}
verifier: {use: false}
