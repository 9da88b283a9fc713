# One pipeline serves every recipe. Change params.yaml, not this file.
stages:
  split:
    cmd: steadyslide split
    deps:
      - data
      - src/steadyslide/pipeline/stages/split.py
      - src/steadyslide/pipeline/project.py
      - src/steadyslide/pipeline/cards.py
      - src/steadyslide/tasks
      - src/steadyslide/models
      - src/steadyslide/data
      - src/steadyslide/io
      - src/steadyslide/settings
      - src/steadyslide/core
    params: [folds, split]
    outs:
      - splits:
          persist: true

  tile:
    cmd: steadyslide tile
    deps:
      - data
      - splits
      - src/steadyslide/pipeline/stages/tile.py
      - src/steadyslide/pipeline/project.py
      - src/steadyslide/pipeline/cards.py
      - src/steadyslide/tasks
      - src/steadyslide/models
      - src/steadyslide/data
      - src/steadyslide/io
      - src/steadyslide/settings
      - src/steadyslide/core
    params: [task, labels, tile, evaluate]
    outs:
      - tiles:
          persist: true

  validate:
    cmd: steadyslide validate
    deps:
      - tiles/slides.json
      - src/steadyslide/pipeline/stages/validate.py
      - src/steadyslide/pipeline/project.py
      - src/steadyslide/pipeline/cards.py
      - src/steadyslide/tasks
      - src/steadyslide/models
      - src/steadyslide/data
      - src/steadyslide/io
      - src/steadyslide/settings
      - src/steadyslide/core
    params: [validate]
    outs:
      - reports/checks.json
      - reports/data-docs

  train:
    foreach: ${runs}
    do:
      cmd: steadyslide train ${key}
      deps:
        - data
        - tiles
        - reports/checks.json
        - src/steadyslide/pipeline/stages/train.py
        - src/steadyslide/pipeline/starting.py
        - src/steadyslide/pipeline/trainer.py
        - src/steadyslide/pipeline/weights.py
        - src/steadyslide/tracking/registry.py
        - src/steadyslide/tracking/verdict.py
        - src/steadyslide/training
        - src/steadyslide/tracking/credentials.py
        - src/steadyslide/tracking/runs.py
        - src/steadyslide/tracking/store.py
        - src/steadyslide/pipeline/project.py
        - src/steadyslide/pipeline/cards.py
        - src/steadyslide/tasks
        - src/steadyslide/models
        - src/steadyslide/data
        - src/steadyslide/io
        - src/steadyslide/settings
        - src/steadyslide/core
      params: [name, split, train, "runs.${key}"]
      outs:
        - models/trained/${key}
        - reports/curves/${key}.csv

  evaluate:
    foreach: ${runs}
    do:
      cmd: steadyslide evaluate ${key}
      deps:
        - data
        - splits
        - tiles/pairs.json
        - models/trained/${key}
        - src/steadyslide/pipeline/stages/evaluate.py
        - src/steadyslide/report/figures.py
        - src/steadyslide/tracking/credentials.py
        - src/steadyslide/tracking/runs.py
        - src/steadyslide/tracking/store.py
        - src/steadyslide/pipeline/scores.py
        - src/steadyslide/evaluation
        - src/steadyslide/inference
        - src/steadyslide/pipeline/project.py
        - src/steadyslide/pipeline/cards.py
        - src/steadyslide/tasks
        - src/steadyslide/models
        - src/steadyslide/data
        - src/steadyslide/io
        - src/steadyslide/settings
        - src/steadyslide/core
      params: [labels, split, tile, evaluate, "runs.${key}"]
      outs:
        - models/evaluated/${key}
        - reports/roc/${key}.csv

  baseline:
    cmd: steadyslide baseline
    deps:
      - data
      - splits
      - reports/checks.json
      - src/steadyslide/pipeline/stages/baseline.py
      - src/steadyslide/pipeline/scores.py
      - src/steadyslide/evaluation
      - src/steadyslide/inference
      - src/steadyslide/pipeline/project.py
      - src/steadyslide/pipeline/cards.py
      - src/steadyslide/tasks
      - src/steadyslide/models
      - src/steadyslide/data
      - src/steadyslide/io
      - src/steadyslide/settings
      - src/steadyslide/core
    params: [task, labels, split, tile, evaluate]
    outs:
      - models/baseline

  search:
    cmd: steadyslide search
    deps:
      - data
      - tiles
      - reports/checks.json
      - src/steadyslide/pipeline/stages/search.py
      - src/steadyslide/pipeline/starting.py
      - src/steadyslide/pipeline/trainer.py
      - src/steadyslide/pipeline/weights.py
      - src/steadyslide/tracking/registry.py
      - src/steadyslide/tracking/verdict.py
      - src/steadyslide/training
      - src/steadyslide/tracking/credentials.py
      - src/steadyslide/tracking/runs.py
      - src/steadyslide/tracking/store.py
      - src/steadyslide/pipeline/project.py
      - src/steadyslide/pipeline/cards.py
      - src/steadyslide/tasks
      - src/steadyslide/models
      - src/steadyslide/data
      - src/steadyslide/io
      - src/steadyslide/settings
      - src/steadyslide/core
    params: [name, split, train, search]
    outs:
      - reports/search.json

  select:
    cmd: steadyslide select
    deps:
      - models/trained
      - models/evaluated
      - models/baseline
      - src/steadyslide/pipeline/stages/select.py
      - src/steadyslide/pipeline/former_runs.py
      - src/steadyslide/pipeline/scores.py
      - src/steadyslide/evaluation
      - src/steadyslide/inference
      - src/steadyslide/pipeline/project.py
      - src/steadyslide/pipeline/cards.py
      - src/steadyslide/tasks
      - src/steadyslide/models
      - src/steadyslide/data
      - src/steadyslide/io
      - src/steadyslide/settings
      - src/steadyslide/core
    params: [runs, evaluate]
    outs:
      - models/best
      - reports/comparison.json
    metrics:
      - reports/metrics.json

  report:
    cmd: steadyslide report
    deps:
      - tiles/slides.json
      - models/trained
      - models/evaluated
      - models/best
      - reports/comparison.json
      - reports/search.json
      - src/steadyslide/pipeline/stages/report.py
      - src/steadyslide/report
      - src/steadyslide/pipeline/scores.py
      - src/steadyslide/evaluation
      - src/steadyslide/inference
      - src/steadyslide/pipeline/project.py
      - src/steadyslide/pipeline/cards.py
      - src/steadyslide/tasks
      - src/steadyslide/models
      - src/steadyslide/data
      - src/steadyslide/io
      - src/steadyslide/settings
      - src/steadyslide/core
    params: [evaluate, gate]
    outs:
      - reports/index.html

plots:
  - reports/curves:
      title: Validation BCE
      x: epoch
      y: val_bce
  - reports/roc:
      title: ROC on the real test domains
      x: fpr
      y: tpr
