"""The scores that `evaluate` leaves for later stages."""

from pathlib import Path

import pandas as pd

from steadyslide.core.files import drafting
from steadyslide.pipeline.project import Project

SCORES = "scores.parquet"
METRICS = "metrics.json"
EXAMPLES = "examples"
FIGURES = "figures"


def write_scores(folder: Path, scores: pd.DataFrame) -> None:
    with drafting(folder / SCORES) as draft:
        scores.to_parquet(draft)


def read_scores(project: Project, folder: Path) -> pd.DataFrame:
    return pd.read_parquet(project.require(folder / SCORES))


def scores_by_run(project: Project) -> dict[str, pd.DataFrame]:
    return {
        run: pd.concat(
            [read_scores(project, project.evaluated(one)) for one in project.replicates(run)],
            ignore_index=True,
        )
        for run in project.params.runs
    }
