"""The scores that `evaluate` leaves for later stages."""

from pathlib import Path

from steadyslide.evaluation.scores import Scores
from steadyslide.pipeline.project import SCORES, Project


def read_scores(project: Project, *folders: Path) -> Scores:
    return Scores.load(project.task, [project.require(folder / SCORES) for folder in folders])


def scores_by_run(project: Project) -> dict[str, Scores]:
    return {
        run: read_scores(project, *map(project.evaluated, project.replicates(run)))
        for run in project.params.runs
    }
