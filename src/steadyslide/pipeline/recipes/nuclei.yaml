# Nuclei in H&E, as a mask and as separate objects.
name: nuclei
task: pixels
folds: 5

labels:
  name: nucleus
  target: ["*"]  # any mask value but 0, and any class of outline

split:
  seed: 0
  val: 0.12
  only_fold: null

tile:
  mpp: 0.25  # 40×, for the run `tutorial`; the others look at half of that
  size: 256

validate:
  min_class_share: 0.01
  max_mpp: 0.6

train:
  network: compact
  mpp: 0.5
  patch: 64
  coarsest: 8
  cell: 1
  seeds: [0]
  epochs: 3
  steps_per_epoch: 800
  batch_size: 12
  learning_rate: 0.006
  validation_tiles: 128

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
      patch: 32
      dropout: 0
      optimizer: adagrad
      learning_rate: 0.001
      weight_decay: 0.004
      batch_size: 128
      mpp: 0.25
      samplers:
        - {pool: target, share: 1, angles: [0, 90]}
        - {pool: edge, share: 1, angles: [0, 90]}
        - {pool: pale, share: 0.3, angles: [0, 90]}
      cell: 2
    post_processing: {split_um: 0, min_object_um2: 0, min_hole_um2: 0}
  tutorial-20x:
    train:
      network: alexnet
      patch: 32
      dropout: 0
      optimizer: adagrad
      learning_rate: 0.001
      weight_decay: 0.004
      batch_size: 128
      mpp: 0.5
      samplers:
        - {pool: target, share: 1, angles: [0, 90]}
        - {pool: edge, share: 1, angles: [0, 90]}
        - {pool: pale, share: 0.3, angles: [0, 90]}
      cell: 2
    post_processing: {split_um: 0, min_object_um2: 0, min_hole_um2: 0}

search:
  vary: {}

evaluate:
  threshold: f1
  select_by: f1
  stress: [defocus, scanner, stain]
  severities: [2]
  post_processing:
    objects: true
    split_um: 8
    min_object_um2: 5
    min_hole_um2: 10

gate:
  floors:
    "*": 0.9
  max_drop: 0.01
