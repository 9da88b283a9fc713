# Miranda Ruiz's 2020 study: a tile classifier on NDPI slides with NDPA outlines.
# It needs a GPU. docs/thesis.md has the overrides for two cores, and where this departs from it.
name: thesis
task: tiles
folds: 1

labels:
  name: epithelium
  target: []
  other: []
  unlabelled: []

split:
  seed: 0
  val: 0.4
  test: 0  # give the test slides `test` and their domain in the manifest

tile:
  mpp: 0.2276
  size: 128
  partly_covered: other
  background:
    rule: thesis
    max_mode_share: 0.85
    min_edge: 40

validate:
  min_tiles_per_split: 100
  min_tiles_per_slide: 1
  min_class_share: 0.02

train:
  network: inception-v3
  width: 8  # of five-conv
  weights: null
  seeds: [0]
  epochs: 15
  steps_per_epoch: null
  batch_size: 64
  optimizer: sgd
  learning_rate: 1.0e-3
  momentum: 0.9
  decay: 1.0e-6
  turns: minority
  alpha_warmup: 0
  unlabelled_share: 0
  validation_tiles: null
  precision: float32

runs:
  plain: {alpha: 0, distortion: none}
  alpha1-d1: {alpha: 1, distortion: d1}
  alpha1-d2: {alpha: 1, distortion: d2}
  alpha1-d3: {alpha: 1, distortion: d3}
  alpha1-d4: {alpha: 1, distortion: d4}
  alpha2-d2: {alpha: 2, distortion: d2}
  alpha10-d2: {alpha: 10, distortion: d2}
  alpha100-d2: {alpha: 100, distortion: d2}
  # Not in the thesis: controls that tell the stability term from the distortions alone.
  augment-d1: {alpha: 0, distortion: d1, supervise: distorted}
  augment-d2: {alpha: 0, distortion: d2, supervise: distorted}
  augment-d3: {alpha: 0, distortion: d3, supervise: distorted}
  augment-d4: {alpha: 0, distortion: d4, supervise: distorted}

search:
  slides: 15
  base:
    learning_rate: 1.0e-4
  vary:
    network: [inception-v3, resnet50, inception-resnet-v2, five-conv]
    learning_rate: [1.0e-5, 1.0e-4, 1.0e-3, 1.0e-2]
    momentum: [0.0, 0.5, 0.9]
    decay: [0.0, 1.0e-6, 1.0e-5, 1.0e-4]

evaluate:
  threshold: youden
  select_by: auc
  stress: [defocus, scanner, stain]
  stress_domains: null

gate:
  floors:
    "*": 0.9
