"""The stage `baseline`."""

import pandas as pd

from steadyslide.core.metrics import TITLES
from steadyslide.evaluation.evaluating import Evaluator
from steadyslide.evaluation.selection import worst_validation_score
from steadyslide.models.darkness import Darkness
from steadyslide.pipeline.project import Project
from steadyslide.pipeline.scores import write_scores


def baseline(project: Project) -> str:
    params = project.params
    darkness = Darkness.for_params(params)
    scores = pd.concat(
        Evaluator(project.entries(fold), params).evaluate(darkness)[1].assign(seed=0, fold=fold)
        for fold in params.folds_run
    ).reset_index(drop=True)
    write_scores(project.baseline, scores)
    worst = worst_validation_score(scores, params.select_by, params.evaluate.select_on)
    return f"Darkness alone: worst validation {TITLES[params.select_by]} {worst:.4f}"
