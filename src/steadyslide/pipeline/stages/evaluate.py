"""The stage `evaluate@run`."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from steadyslide.core import metrics
from steadyslide.core.files import write_json
from steadyslide.data.tiles.pairs import read_alignments
from steadyslide.evaluation.evaluating import Evaluator
from steadyslide.evaluation.results import ModelResult, SlideResult, slide_results
from steadyslide.evaluation.scores import Scores, SlideScore
from steadyslide.evaluation.selection import Criterion
from steadyslide.io.results.table import write_lines
from steadyslide.models.bundle import CARD, GRAPH, load_bundle
from steadyslide.models.card import PostProcessing
from steadyslide.pipeline.project import EXAMPLES, FIGURES, METRICS, RECORD, SCORES, Project
from steadyslide.pipeline.starting import refuse_leaks
from steadyslide.report.figures import write_run_figures
from steadyslide.tracking.runs import TrainingRecord, finished_run, log_evaluation
from steadyslide.tracking.store import connect

_ROC_POINTS = 100


def evaluate(project: Project, name: str) -> str:
    params, store = project.params, connect(project.root)
    criterion = Criterion.of(project.task, params.evaluate)
    after = PostProcessing(**dict(params.post_processing_for(name)))
    alignments = read_alignments(project.tiles)
    lines, rows = [], list[SlideScore]()
    for replicate in project.replicates(name):
        trained, folder = project.trained(replicate), project.evaluated(replicate)
        record = project.load(TrainingRecord, trained / RECORD)
        evaluator = Evaluator(
            project.entries(replicate.fold), params, replicate.seed, replicate.fold
        )
        bundle = load_bundle(trained).with_card(post_processing=after)
        if record.params.get("started_from"):  # a test slide can be added with no new training
            refuse_leaks(project, f"the model that {name} adapted", bundle, replicate.fold)
        bundle, scores = evaluator.evaluate(bundle, folder / EXAMPLES)
        scores = replace(scores, overlaps=evaluator.compare_rescans(bundle, alignments))
        result = ModelResult(
            run=name,
            seed=replicate.seed,
            model=bundle.digest,
            threshold=bundle.card.threshold,
            **criterion.summary(scores),
        )
        bundle.save(folder)
        scores.save(folder / SCORES)
        write_json(folder / METRICS, result.model_dump())
        write_lines(folder / "slides.csv", [SlideResult._fields, *slide_results(scores)])
        artifacts = {
            "model": [folder / GRAPH, folder / CARD],
            "scores": [folder / METRICS, folder / "slides.csv"],
            FIGURES: write_run_figures(folder / FIGURES, name, scores, folder / EXAMPLES),
        }
        log_evaluation(store, finished_run(store, record), result, artifacts)
        title = metrics.TITLES[criterion.metric]
        lines.append(f"{record.name}: worst validation {title} {result.val_worst:.4f}")
        rows += scores.rows
    _write_roc(project.reports / "roc" / f"{name}.csv", Scores(project.task, rows))
    return "\n".join(lines)


def _write_roc(path: Path, scores: Scores) -> None:
    """Write the ROC curve over all real test domains, for `dvc plots`.

    Points have no true negatives, so their false positive rate is among the candidates.
    """
    real = scores.where(lambda case: case.split == "test" and not case.stress)
    steps = [step / _ROC_POINTS for step in range(_ROC_POINTS + 1)]
    rates = np.interp(steps, *metrics.mean_roc(real.histograms())).round(5)
    write_lines(path, [("fpr", "tpr"), *zip(steps, rates, strict=True)])
