# Invasive ductal carcinoma, one class for each patch of 50 px at 2.5×.
name: idc
task: tiles
folds: 1

labels:
  name: idc
  target: [1]  # the paper's folders are 1 and 0
  other: [0]

split:
  seed: 0
  val: 0.2
  test: null  # those that the manifest names, or else a fifth of the patients

tile:
  mpp: 4.0
  size: 50

validate:
  min_tiles_per_slide: 0  # some patches show only glass
  min_class_share: 0.1
  max_mpp: 4.1

train:
  network: resnet18
  weights: hf://timm/resnet18.a1_in1k/model.safetensors
  weights_sha256: 80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612
  coarsest: 8
  patch: 48
  view: crop
  seeds: [0]
  epochs: 4
  steps_per_epoch: 200
  batch_size: 32
  learning_rate: 0.002

runs:
  plain:
    alpha: 0
    distortion: none
  augmentation:
    alpha: 0
    distortion: stain
    supervise: both
  stability:
    alpha: 0.25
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
      view: resize
      samplers:
        - {pool: any, angles: [0, 90]}
  tutorial-dropout:
    train:
      network: alexnet
      weights: null
      patch: 32
      dropout: 0.5
      optimizer: adagrad
      learning_rate: 0.001
      weight_decay: 0.004
      batch_size: 128
      view: resize
      samplers:
        - {pool: any, angles: [0, 90]}
  tutorial-crop:  # with its extra rotations of the rarer class
    train:
      network: alexnet
      weights: null
      patch: 32
      dropout: 0
      optimizer: adagrad
      learning_rate: 0.001
      weight_decay: 0.004
      batch_size: 128
      view: crop
      samplers:
        - {pool: target, share: 1, angles: [0, 45, 90, 135, 180]}
        - {pool: other, share: 1, angles: [0, 90]}

search:
  vary: {}

evaluate:
  threshold: f1
  select_by: f1
  stress: [defocus, scanner, stain]
  severities: [2]

gate:
  floors:
    "*": 0.88
  max_drop: 0.01
