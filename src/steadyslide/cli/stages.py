"""The commands that `dvc repro` runs. Each imports only its own stage."""

from collections.abc import Callable
from pkgutil import resolve_name
from typing import Annotated

import typer

from steadyslide.cli.slides import Scheduler

Run = Annotated[str, typer.Argument(metavar="RUN", help="A name under `runs` in params.yaml.")]


def _stage(context: typer.Context) -> None:
    """Call the function of the command's name in pipeline/stages/, with its arguments."""
    from steadyslide.pipeline.project import Project

    project, name = Project(), context.info_name
    project.require_version()
    _ = project.params  # a slip in params.yaml is reported before the slow imports
    stage = resolve_name(f"steadyslide.pipeline.stages.{name}:{name}")
    typer.echo(stage(project, *context.params.values()))


def _stage_of_run(context: typer.Context, run: Run) -> None:
    _stage(context)


def _stage_on_cluster(context: typer.Context, scheduler: Scheduler = None) -> None:
    _stage(context)


STAGES: dict[str, tuple[Callable[..., None], str]] = {
    "split": (_stage, "assign patients to train, val and test"),
    "tile": (_stage_on_cluster, "cut new and changed slides into tiles"),
    "validate": (_stage, "check the data"),
    "plan": (_stage, "record what each training reads"),
    "train": (_stage_of_run, "train one run"),
    "evaluate": (_stage_of_run, "calibrate and score one run"),
    "baseline": (_stage, "score darkness alone"),
    "search": (_stage, "try training settings one at a time"),
    "select": (_stage, "choose the best run on validation"),
    "report": (_stage, "write the HTML report"),
}
