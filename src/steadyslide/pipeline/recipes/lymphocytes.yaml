# Lymphocytes in H&E, as points.
name: lymphocytes
task: points
folds: 1

labels:
  name: lymphocyte  # points without a class, and dots in a mask, count as this too
  other: [epithelial, stromal]

split:
  seed: 0
  val: 0.2
  test: null  # those that the manifest names, or else a fifth of the patients

tile:
  mpp: 0.5
  size: 128
  point_um: 2

validate:
  min_class_share: 0

train:
  network: compact
  patch: 64
  local_norm: false
  cell: 1
  seeds: [0]
  epochs: 3
  steps_per_epoch: 800
  batch_size: 16
  learning_rate: 0.004
  validation_tiles: 256

runs:
  plain:
    alpha: 0
    distortion: none
  augmentation:
    alpha: 0
    distortion: d1
    supervise: both
  stability:
    alpha: 0.25
    distortion: d1
    supervise: both
  steady:  # it holds up better out of focus and on other scanners, and is less precise
    alpha: 0.25
    distortion: stain
    supervise: both
  tutorial:  # the paper's method, for as many steps
    control: true
    train:
      network: alexnet
      patch: 32
      dropout: 0
      optimizer: adagrad
      learning_rate: 0.001
      weight_decay: 0.004
      batch_size: 128
      mpp: 0.25  # so that a lymphocyte fills the window
      cell: 4
      samplers:
        - {pool: target, share: 1}
        - {pool: bayes-colour, share: 1, angles: [0, 90]}
    post_processing: {smooth_um: 0.75, clear_um: 3.5}

search:
  vary: {}

evaluate:
  threshold: f1
  tolerance: 0.02  # lymphocytes are rarer on most slides than in annotated fields
  select_by: f1
  select_on: real  # `all` prefers the run that holds up in the simulated domains
  stress: [defocus, scanner, stain]
  severities: [2]
  match_um: 3
  post_processing:
    smooth_um: 0.5
    clear_um: 2

gate:
  floors:
    "*": 0.55
  max_drop: 0.02
