# Glands and tubules in H&E, as a mask and as separate objects.
name: tubules
task: pixels
folds: 5

labels:
  name: gland
  target: ["*"]  # any mask value but 0, and any class of outline

split:
  seed: 0
  val: 0.12
  only_fold: null

tile:
  mpp: 1.75
  size: 96
  gap_um: 7

validate:
  min_class_share: 0.05
  min_annotation_on_tissue: 0.5  # a wide lumen is glass

train:
  network: compact
  seeds: [0]
  epochs: 3
  steps_per_epoch: 600
  batch_size: 10
  learning_rate: 0.006
  scale_jitter: 0.2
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
      patch: 32
      dropout: 0
      optimizer: adagrad
      learning_rate: 0.001
      weight_decay: 0.004
      batch_size: 128
      scale_jitter: 0
      slide_weights: {grade: {malignant: 2}}
      samplers:
        - {pool: bayes-texture, share: 2}
        - {pool: any, share: 1}
    post_processing: {min_object_um2: 0, min_hole_um2: 0}

search:
  vary: {}

evaluate:
  threshold: f1
  select_by: f1
  stress: [defocus, scanner, stain]
  severities: [2]
  post_processing:
    objects: true
    min_object_um2: 400
    min_hole_um2: 2000

gate:
  floors:
    "*": 0.85
  max_drop: 0.01
