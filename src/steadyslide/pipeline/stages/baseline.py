"""The stage `baseline`."""

from steadyslide.evaluation.evaluating import Darkness, Evaluator
from steadyslide.evaluation.selection import worst_validation_score
from steadyslide.pipeline.project import Project
from steadyslide.pipeline.scores import write_scores


def baseline(project: Project) -> str:
    params = project.params
    _, scores = Evaluator(project.entries(), params).evaluate(Darkness.for_params(params))
    write_scores(project.baseline, scores.assign(seed=0))
    worst = worst_validation_score(scores.assign(seed=0), params.evaluate.select_by)
    return f"Darkness alone: worst validation {params.evaluate.select_by.upper()} {worst:.4f}"
