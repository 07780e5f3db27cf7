# Li and Shao's infinite AdaBoost, by Lin and Li's stump kernel. Needs scikit-learn.
jitter: {shift: 0.5, scale: 1.1, stretch: 1.03, angle: 2.5, blur: 0.4, gamma: 1.4, shading: 0.15, noise: 0.1}
boosting:
  features: basic
cascade:
  schedule: infinite
  max_learners: 300  # These choose the SVM's features.
  miss_rate: 0.02
svm:
  front: 100  # So many of them stay in front of it, to reject.
  samples: 10000
  penalties: [0.3, 1, 3, 10]
mining: {object_parts: 0, passes: 2}
scan: {scale_factor: 1.25}
presets:
  fast: {step: 2}
  balanced: {step: 1}
  thorough: {step: 1}
verifier: {use: false}
