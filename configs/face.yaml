# The bundled frontal face model; `make face` trains it. Without gradient channels, it exports to OpenCV.
dataset: {window: 24x24}
jitter: {angle: 5, harshness: 0.2}
mining: {relight: 0.3}
boosting: {gradients: false}
cascade: {max_learners: 1500, miss_rate: 0.05}
pruning:
  fast: {give_up: 0.06, learners: 700}
  balanced: {give_up: 0.03}
  thorough: {give_up: 0.02}
presets:
  fast: {scale_factor: 1.25, step: 3}
  balanced: {scale_factor: 1.2, step: 2}
  thorough: {scale_factor: 1.12, step: 1}
verifier: {use: false}
