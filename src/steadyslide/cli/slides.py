"""Commands that work on slides, and need no project."""

import json
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from steadyslide.cli.output import print_outcomes

Inputs = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="Slides, folders or manifests.")
]
Out = Annotated[Path, typer.Option(metavar="DIR", help="Where the results go.")]
Mpp = Annotated[
    float | None,
    typer.Option(min=0.01, max=100, metavar="X", help="µm per pixel of files that state none."),
]
OverrideMpp = Annotated[
    float | None,
    typer.Option(min=0.01, max=100, metavar="X", help="µm per pixel, in place of the files' own."),
]
Scheduler = Annotated[
    str | None,
    typer.Option(
        metavar="ADDRESS",
        envvar="STEADYSLIDE_SCHEDULER",
        help="A Dask scheduler to spread the slides over.",
    ),
]


def inspect(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file, folder or MLflow URI.")],
    slide: Annotated[Path | None, typer.Option(help="The annotation's slide.")] = None,
    mpp: Mpp = None,
    override_mpp: OverrideMpp = None,
    draw: Annotated[
        Path | None, typer.Option(metavar="PICTURE", help="Draw tissue, tiles and outlines.")
    ] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say what a slide, annotation, manifest or model holds."""
    from steadyslide import api

    description = api.inspect(file, slide=slide, mpp=mpp, override_mpp=override_mpp, draw=draw)
    text = json.dumps(description, indent=2)
    typer.echo(text if as_json else "\n".join(_outline(json.loads(text))))


def tissue(
    inputs: Inputs,
    out: Out,
    mpp: Mpp = None,
    override_mpp: OverrideMpp = None,
    scheduler: Scheduler = None,
) -> None:
    """Find tissue, with no model: mask, outlines and area. Flag blur, pen and empty slides."""
    from steadyslide import api
    from steadyslide.inference.tissue import tissue_card

    outcomes = api.tissue(inputs, out=out, mpp=mpp, override_mpp=override_mpp, scheduler=scheduler)
    print_outcomes(outcomes, out, tissue_card)


def segment(
    inputs: Inputs,
    model: Annotated[
        str, typer.Option("--model", metavar="MODEL", help="A bundle folder or an MLflow URI.")
    ],
    out: Out,
    mpp: Mpp = None,
    override_mpp: OverrideMpp = None,
    roi: Annotated[
        Path | None, typer.Option(metavar="FILE", help="Segment only inside these outlines.")
    ] = None,
    export: Annotated[
        Literal["geojson", "ndpa"], typer.Option(help="ndpa is written beside the GeoJSON.")
    ] = "geojson",
    scheduler: Scheduler = None,
) -> None:
    """Run a model on slides: probability, mask, outlines or points, areas and counts."""
    from steadyslide import api
    from steadyslide.inference.results import segment_card

    outcomes = api.segment(
        inputs,
        model=model,
        out=out,
        mpp=mpp,
        override_mpp=override_mpp,
        roi=roi,
        export=export,
        scheduler=scheduler,
    )
    print_outcomes(outcomes, out, segment_card)


def _outline(values: dict[str, Any]) -> list[str]:
    lines = []
    for name, value in values.items():
        if isinstance(value, dict) and value:
            lines += [f"{name}:", *(f"  {line}" for line in _outline(value))]
        elif isinstance(value, list) and value and isinstance(value[0], dict):
            lines += [f"{name}:", *(f"  - {', '.join(_outline(item))}" for item in value)]
        else:
            shown = ", ".join(map(str, value)) if isinstance(value, list | dict) else value
            lines.append(f"{name}: {'none' if shown in (None, '') else shown}")
    return lines


COMMANDS = (inspect, tissue, segment)
