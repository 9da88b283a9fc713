# Mitoses in H&E, as points. An outline counts as its centre.
name: mitoses
task: points
folds: 1

labels:
  name: mitosis  # points without a class, and dots in a mask, count as this too

split:
  seed: 0
  val: 0.25
  test: null  # those that the manifest names, or else a fifth of the patients

tile:
  mpp: 0.5
  size: 128
  point_um: 3.5

validate:
  min_class_share: 0

train:
  network: resnet18
  weights: hf://timm/resnet18.a1_in1k/model.safetensors
  weights_sha256: 80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612
  coarsest: 8
  patch: 48
  seeds: [0]
  epochs: 3
  rounds: 3
  steps_per_epoch: 600
  batch_size: 20
  learning_rate: 0.0015
  turns: any
  samplers:
    - {pool: target, share: 0.3}
    - {pool: false-positives, share: 0.3}
    - {pool: blue-ratio, share: 0.15}
    - {pool: any, share: 0.25}
  validation_tiles: 256

runs:
  plain:
    alpha: 0
    distortion: none
  augmentation:
    alpha: 0
    distortion: stain
    supervise: both
  stability:
    alpha: 1
    distortion: stain
    supervise: both
  tutorial:  # the paper's method, for as many steps
    control: true
    train:
      network: alexnet
      weights: null
      patch: 32
      dropout: 0
      optimizer: adagrad
      learning_rate: 0.001
      weight_decay: 0.004
      batch_size: 128
      epochs: 2
      rounds: 2
      steps_per_epoch: 900
      samplers:
        - {pool: target, share: 1}
        - {pool: false-positives, share: 2.5, reach: 20, angles: [0, 90, 180, 270]}
    post_processing: {rotations: false}

search:
  vary: {}

evaluate:
  threshold: f1
  select_by: f1
  stress: [defocus, scanner, stain]
  severities: [2]
  match_um: 7.5
  post_processing:
    rotations: true
    smooth_um: 2
    clear_um: 7.5

gate:
  floors:
    "*": 0.45
  max_drop: 0.05
