# Epithelium in H&E: trained on one hospital (nki), tested on another (vgh) and on lung.
name: epithelium
task: pixels
folds: 1

labels:
  name: epithelium
  target: [2]
  other: [1]
  unlabelled: [0]

split:
  seed: 0
  val: 0.2
  test: null  # those that the manifest names, or else a fifth of the patients

tile:
  mpp: 1.0
  size: 128

validate:
  min_tiles_per_split: 50
  min_tiles_per_slide: 0  # two lung images have no labelled pixel
  min_class_share: 0.1
  min_annotation_on_tissue: 0.7
  min_mpp: 0.2
  max_mpp: 1.1

train:
  network: compact
  width: 16
  seeds: [0]
  epochs: 10
  steps_per_epoch: 250
  batch_size: 16
  learning_rate: 0.004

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
      drop_white: 0.8
      samplers:
        - {pool: target, share: 5, angles: [0, 90]}
        - {pool: edge, share: 5, reach: 16, angles: [0, 90]}
        - {pool: other, share: 1.5, angles: [0, 90]}
    post_processing: {white: 0.8, min_object_um2: 300}

search:
  vary: {}

evaluate:
  threshold: f1
  select_by: auc
  stress: [defocus, scanner, stain]
  stress_domains: [vgh]

gate:
  floors:
    vgh: 0.96  # lung is another organ: it reports, but doesn't gate
  max_drop: 0.01
