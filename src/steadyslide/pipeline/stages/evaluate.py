"""The stage `evaluate@run`."""

import json
from pathlib import Path

import numpy as np
import pandas as pd

from steadyslide.core import metrics
from steadyslide.core.files import write_json
from steadyslide.evaluation.evaluating import Evaluator
from steadyslide.evaluation.selection import worst_validation_score
from steadyslide.evaluation.summary import roc_curve, slide_metrics, summarise
from steadyslide.io.results.table import write_table
from steadyslide.models.bundle import CARD, GRAPH, load_bundle
from steadyslide.models.card import FORMAT_VERSION
from steadyslide.pipeline.project import RECORD, Project
from steadyslide.pipeline.scores import EXAMPLES, FIGURES, METRICS, write_scores
from steadyslide.report.figures import write_run_figures
from steadyslide.tracking.runs import TrainingRecord, finished_run, log_evaluation
from steadyslide.tracking.store import connect

_ROC_POINTS = 100


def evaluate(project: Project, name: str) -> str:
    params = project.params
    select_by, store = params.select_by, connect(project.root)
    lines, all_scores = [], []
    for replicate in project.replicates(name):
        trained, folder = project.trained(replicate), project.evaluated(replicate)
        record = TrainingRecord.model_validate(project.read(trained / RECORD))
        bundle = load_bundle(trained).with_card(
            post_processing=params.post_processing_for(name), format_version=FORMAT_VERSION
        )
        evaluator = Evaluator(project.entries(replicate.fold), params)
        bundle, scores = evaluator.evaluate(bundle, folder / EXAMPLES)
        scores = scores.assign(seed=replicate.seed, fold=replicate.fold)
        summary = {
            "run": name,
            "seed": replicate.seed,
            "model": bundle.digest,
            "threshold": bundle.card.threshold,
            "val_worst": round(
                worst_validation_score(scores, select_by, params.evaluate.select_on), 6
            ),
            **summarise(scores),
        }
        bundle.save(folder)
        write_scores(folder, scores)
        write_json(folder / METRICS, summary)
        per_slide = slide_metrics(scores).drop(columns=["stress", "seed"]).round(6)
        write_table(folder / "slides.csv", json.loads(per_slide.to_json(orient="records")))
        artifacts = {
            "model": [folder / GRAPH, folder / CARD],
            "scores": [folder / METRICS, folder / "slides.csv"],
            FIGURES: write_run_figures(folder / FIGURES, name, scores, folder / EXAMPLES),
        }
        log_evaluation(store, finished_run(store, record), summary, artifacts)
        title = metrics.TITLES[select_by]
        lines.append(f"{record.name}: worst validation {title} {summary['val_worst']:.4f}")
        all_scores.append(scores)
    _write_roc(project.reports / "roc" / f"{name}.csv", pd.concat(all_scores, ignore_index=True))
    return "\n".join(lines)


def _write_roc(path: Path, scores: pd.DataFrame) -> None:
    """Write the ROC curve over all real test domains, for `dvc plots`.

    Points have no true negatives, so their false positive rate is among the candidates.
    """
    real = scores[(scores.split == "test") & (scores.stress == "")]
    false_rate, true_rate = roc_curve(real) or (np.zeros(1), np.zeros(1))
    steps = [step / _ROC_POINTS for step in range(_ROC_POINTS + 1)]
    rates = np.interp(steps, false_rate, true_rate).round(5)
    write_table(path, [{"fpr": x, "tpr": y} for x, y in zip(steps, rates, strict=True)])
