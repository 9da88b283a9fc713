# A pixel model of epithelium for your own NDPI slides, with NDPA outlines drawn in NDP.view.
name: cervix
task: pixels
folds: 1

labels:
  name: epithelium  # untitled outlines count as this too
  target: []  # your other titles or colours for it
  other: [stroma]  # tissue outside all outlines is "other" anyway
  unlabelled: []  # such as folds
  reviewed: [reviewed]  # on a partly annotated slide, draw one around the part you went through
  ignore: []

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
  min_mpp: 0.1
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

search:
  vary: {}

evaluate:
  threshold: f1
  select_by: auc
  stress: [defocus, scanner, stain]
  stress_domains: null

gate:
  floors:
    "*": 0.95  # every real test domain
  max_drop: 0.01
