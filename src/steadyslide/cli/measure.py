"""The command that measures a marker in and under the epithelium."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from steadyslide.cli.output import print_outcomes
from steadyslide.cli.slides import Inputs, Mpp, Out, OverrideMpp, Scheduler
from steadyslide.readouts import MARKERS

Marker = StrEnum("Marker", list(MARKERS))  # type: ignore[misc]


def measure(
    inputs: Inputs,
    marker: Annotated[Marker, typer.Option(case_sensitive=False, help="What DAB shows.")],
    out: Out,
    epithelium: Annotated[
        str | None,
        typer.Option(
            metavar="MODEL_OR_ANNOTATION",
            help="A model, an annotation file, or the --out folder of `segment`. "
            "Without it, the manifest's annotations.",
        ),
    ] = None,
    mpp: Mpp = None,
    override_mpp: OverrideMpp = None,
    exclude: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Outlines to leave out, such as folds.")
    ] = None,
    basal: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Lines along detached strips' basal side.")
    ] = None,
    cells: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A model in place of the cell detector.")
    ] = None,
    settings: Annotated[
        Path | None, typer.Option(metavar="YAML", help="Stain vectors, thresholds, band width.")
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure a DAB marker in and under the epithelium: its stained height, or its cells."""
    from steadyslide import api
    from steadyslide.readouts.result import Result

    outcomes = api.measure(
        inputs,
        marker=marker.value,
        epithelium=epithelium,
        out=out,
        mpp=mpp,
        override_mpp=override_mpp,
        exclude=exclude,
        basal=basal,
        cells=cells,
        settings=settings,
        scheduler=scheduler,
    )
    print_outcomes(outcomes, out, lambda summary: Result.from_summary(summary).text())
