"""Commands that work on slides, and need no project."""

import json
from functools import partial
from pathlib import Path
from typing import Annotated, Any, Literal

import typer

from steadyslide.cli.output import print_outcomes


def option(metavar: str, help: str, **details: Any) -> Any:
    return typer.Option(metavar=metavar, help=help, **details)


_mpp_option = partial(option, "X", min=0.01, max=100)
_cluster_option = partial(option, "ADDRESS", envvar="STEADYSLIDE_SCHEDULER")

Inputs = Annotated[
    list[Path], typer.Argument(metavar="INPUT...", help="Slides, folders or manifests.")
]
Out = Annotated[Path, option("DIR", "Where the results go.")]
Mpp = Annotated[float | None, _mpp_option("µm per pixel of files that state none.")]
OverrideMpp = Annotated[float | None, _mpp_option("µm per pixel, in place of the files' own.")]
Scheduler = Annotated[str | None, _cluster_option("A Dask scheduler to spread the slides over.")]


def inspect(
    file: Annotated[str, typer.Argument(metavar="FILE", help="A file, folder or MLflow URI.")],
    slide: Annotated[Path | None, typer.Option(help="The annotation's slide.")] = None,
    mpp: Mpp = None,
    override_mpp: OverrideMpp = None,
    draw: Annotated[Path | None, option("PICTURE", "Draw tissue, tiles and outlines.")] = None,
    as_json: Annotated[bool, typer.Option("--json", help="Print JSON.")] = False,
) -> None:
    """Say what a slide, annotation, manifest or model holds."""
    from steadyslide import api

    description = api.inspect(file, slide=slide, mpp=mpp, override_mpp=override_mpp, draw=draw)
    text = json.dumps(description, indent=2)
    typer.echo(text if as_json else "\n".join(_outline(json.loads(text))))


def tissue(
    context: typer.Context,
    inputs: Inputs,
    out: Out,
    mpp: Mpp = None,
    override_mpp: OverrideMpp = None,
    scheduler: Scheduler = None,
) -> None:
    """Find tissue, with no model: mask, outlines and area. Flag blur, pen and empty slides."""
    from steadyslide import api
    from steadyslide.inference.tissue import tissue_card

    print_outcomes(api.tissue(**context.params), out, tissue_card)


def segment(
    context: typer.Context,
    inputs: Inputs,
    model: Annotated[
        str,
        typer.Option("--model", metavar="MODEL", help="A bundle, hf://OWNER/NAME or MLflow URI."),
    ],
    out: Out,
    mpp: Mpp = None,
    override_mpp: OverrideMpp = None,
    roi: Annotated[Path | None, option("FILE", "Segment only inside these outlines.")] = None,
    export: Annotated[
        Literal["geojson", "ndpa"], typer.Option(help="ndpa is written beside the GeoJSON.")
    ] = "geojson",
    scheduler: Scheduler = None,
) -> None:
    """Run a model on slides: probability, mask, outlines or points, areas and counts."""
    from steadyslide import api
    from steadyslide.inference.results import segment_card

    print_outcomes(api.segment(**context.params), out, segment_card)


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
