"""The commands that `dvc repro` runs. Each imports only its own stage."""

from importlib import import_module
from typing import Annotated

import typer

from steadyslide.cli.slides import Scheduler

Run = Annotated[str, typer.Argument(metavar="RUN", help="A name under `runs` in params.yaml.")]


def _run(stage: str, *arguments: object) -> None:
    from steadyslide.pipeline.project import Project

    project = Project()
    project.require_version()
    _ = project.params  # a slip in params.yaml is reported before the slow imports
    function = getattr(import_module(f"steadyslide.pipeline.stages.{stage}"), stage)
    typer.echo(function(project, *arguments))


def split() -> None:
    """Stage: assign patients to train, val and test."""
    _run("split")


def tile(scheduler: Scheduler = None) -> None:
    """Stage: cut new and changed slides into tiles."""
    _run("tile", scheduler)


def validate() -> None:
    """Stage: check the data."""
    _run("validate")


def train(run: Run) -> None:
    """Stage: train one run."""
    _run("train", run)


def evaluate(run: Run) -> None:
    """Stage: calibrate and score one run."""
    _run("evaluate", run)


def baseline() -> None:
    """Stage: score darkness alone."""
    _run("baseline")


def search() -> None:
    """Stage: try training settings one at a time."""
    _run("search")


def select() -> None:
    """Stage: choose the best run on validation."""
    _run("select")


def report() -> None:
    """Stage: write the HTML report."""
    _run("report")


COMMANDS = (split, tile, validate, train, evaluate, baseline, search, select, report)
