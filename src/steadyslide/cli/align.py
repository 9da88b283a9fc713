"""The command that aligns two slides."""

from pathlib import Path
from typing import Annotated

import typer

from steadyslide.cli.slides import Out


def align(
    fixed: Annotated[Path, typer.Argument(metavar="FIXED", help="The slide that is annotated.")],
    moving: Annotated[
        Path, typer.Argument(metavar="MOVING", help="A rescan of it, or a serial section.")
    ],
    out: Out,
    annotation: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Outlines, points or a mask of FIXED.")
    ] = None,
    mpp: Annotated[
        float | None,
        typer.Option(min=0.01, max=100, metavar="X", help="µm per pixel of FIXED, for NDPA."),
    ] = None,
) -> None:
    """Align two slides, and carry the annotation of the first to the second."""
    from steadyslide import api
    from steadyslide.data.alignment.results import ANNOTATION, PICTURE

    alignment = api.align(fixed, moving, out=out, annotation=annotation, mpp=mpp)
    kind = "a rescan" if alignment.same_glass else "a serial section"
    typer.echo(
        f"Aligned {moving} as {kind}: {alignment.fit:.0%} of the patches agree, "
        f"half of them to within {alignment.residual_px:.1f} px."
    )
    typer.echo(f"Picture: {out / PICTURE}")
    if annotation:
        typer.echo(f"Annotation: {out / ANNOTATION}")
