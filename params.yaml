# A pixel model on the synthetic demo cohort. Its scores say nothing about real tissue.
name: synthetic-demo
task: pixels
folds: 1

labels:
  name: epithelium

split:
  seed: 0
  val: 0.2
  test: 0.2

tile:
  mpp: 1.0
  size: 128

validate:
  min_tiles_per_split: 10
  min_class_share: 0.02
  min_annotation_on_tissue: 0.7

train:
  network: compact
  width: 12
  seeds: [0]
  epochs: 5
  steps_per_epoch: 60
  batch_size: 12
  learning_rate: 0.006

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
    train: {pair_weight: 2}  # the default suits a longer training

search:
  vary: {}

evaluate:
  threshold: f1
  select_by: auc
  stress: [defocus, scanner, stain]
  stress_domains: [synthetic-p16]

gate:
  floors:
    "*": 0.95
  max_drop: 0.01
