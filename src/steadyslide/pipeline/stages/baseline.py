"""The stage `baseline`."""

from steadyslide.core.metrics import TITLES
from steadyslide.evaluation.evaluating import Evaluator, Remembering
from steadyslide.evaluation.scores import Scores
from steadyslide.evaluation.selection import Criterion
from steadyslide.models.darkness import Darkness
from steadyslide.pipeline.cards import new_card
from steadyslide.pipeline.project import SCORES, Project


def baseline(project: Project) -> str:
    params, task = project.params, project.task
    card = new_card(params, params.tile.mpp, task.baseline_window(params), onnx_sha256="")
    darkness = Remembering(card, Darkness(card))  # it is the same in every fold
    evaluators = (Evaluator(project.entries(n), params, fold=n) for n in params.folds_run)
    scores = Scores(task, [row for one in evaluators for row in one.evaluate(darkness)[1].rows])
    scores.save(project.baseline / SCORES)
    criterion = Criterion.of(task, params.evaluate)
    return (
        f"Darkness alone: worst validation {TITLES[criterion.metric]} {criterion.worst(scores):.4f}"
    )
