# The subtype of a lymphoma, one class for each image, by a vote of its patches.
name: lymphoma
task: tiles
folds: 5

labels:
  classes: {CLL: [], FL: [], MCL: []}

split:
  seed: 0
  val: 0.1
  only_fold: null

tile:
  mpp: null  # these images state no pixel size; set it if yours do
  size: 104

validate:
  min_class_share: 0.1

train:
  network: resnet18
  weights: hf://timm/resnet18.a1_in1k/model.safetensors
  weights_sha256: 80c49dee3da4822c009c5a7fe591e9223c5a2cfcf95a4067ca4dfb5a7b89c612
  coarsest: 8
  patch: 52
  view: split
  seeds: [0]
  epochs: 3
  steps_per_epoch: 400
  batch_size: 28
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
    alpha: 0.1  # more blurs the fine texture that tells the subtypes apart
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
      samplers:
        - {pool: any, angles: [0, 90]}
    post_processing: {vote: count}

search:
  vary: {}

evaluate:
  threshold: f1
  select_by: auc
  stress: [defocus, scanner, stain]
  severities: [2]
  post_processing:
    vote: mean

gate:
  floors:
    "*": 0.95
  max_drop: 0.01
