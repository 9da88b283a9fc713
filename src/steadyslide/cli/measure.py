"""The command that measures a marker in and under the epithelium."""

from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from steadyslide.cli.output import print_outcomes
from steadyslide.cli.slides import Inputs, Mpp, Out, OverrideMpp, Scheduler


def measure(
    inputs: Inputs,
    marker: Annotated[
        Literal["p16", "cd3", "cd8"], typer.Option(case_sensitive=False, help="What DAB shows.")
    ],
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
    cells: Annotated[
        str | None, typer.Option(metavar="MODEL", help="A model in place of the cell detector.")
    ] = None,
    settings: Annotated[
        Path | None, typer.Option(metavar="YAML", help="Stain vectors, thresholds, band width.")
    ] = None,
    scheduler: Scheduler = None,
) -> None:
    """Measure how high p16 rises in the epithelium, or count CD3 or CD8 cells."""
    from steadyslide import api

    outcomes = api.measure(
        inputs,
        marker=marker,
        epithelium=epithelium,
        out=out,
        mpp=mpp,
        override_mpp=override_mpp,
        exclude=exclude,
        cells=cells,
        settings=settings,
        scheduler=scheduler,
    )
    typer.echo(f"Pages: {out / 'index.html'}")
    print_outcomes(outcomes, out, _describe)


def _describe(summary: dict[str, Any]) -> str:
    if summary["marker"] == "p16":
        lengths = summary["length_mm_by_third"].items()
        lines = [
            f"p16 in {summary['dab_share'] or 0:.1%} of "
            f"{summary['area_mm2']['epithelium']:.3f} mm² of epithelium",
            "mm by third: " + ", ".join(f"{k.replace('_', ' ')} {mm:.2f}" for k, mm in lengths),
        ]
    else:
        lines = [f"{sum(summary['cells'].values()):,} {summary['marker'].upper()} cells"] + [
            f"{name}: {summary['cells'][name]:,} ({density:,.0f} per mm²)"
            for name, density in summary["cells_per_mm2"].items()
            if density is not None
        ]
    return "\n  ".join(lines + [f"Warning: {warning}" for warning in summary["warnings"]])
