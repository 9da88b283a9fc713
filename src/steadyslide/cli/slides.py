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
    print_outcomes(outcomes, out, _describe_segmentation)


def _describe_segmentation(summary: dict[str, Any]) -> str:
    unit = "px" if "tissue_area_px" in summary else "mm2"

    def area(values: dict[str, Any], name: str) -> str:
        value = values[f"{name}_{unit}"]
        return f"{value:,} px" if unit == "px" else f"{value:.3f} mm²"

    def amount(name: str, values: dict[str, Any], key: str) -> str:
        return (
            f"{values['count']:,} × {name}"
            if "count" in values
            else f"{area(values, key)} of {name}"
        )

    found = ", ".join(amount(name, one, "area") for name, one in summary.get("classes", {}).items())
    if vote := summary.get("vote"):
        found = f"{vote['class']}, by {vote['shares'][vote['class']]:.0%} of the vote"
    found = found or amount(summary["target"], summary, "target_area")
    lines = [
        f"{found} in {area(summary, 'tissue_area')} of tissue ({summary['settings']['provider']})"
    ]
    if "vote" in summary and not vote:
        lines.append("Warning: no tile holds enough tissue to vote.")
    if vote and vote["close"]:
        lines.append(f"Warning: the vote is close, with a lead of {vote['lead']:.0%}. Review it.")
    if summary["out_of_domain"]:
        lines.append(f"Warning: {summary['out_of_domain']}")
    if damaged := summary["unreadable_regions"]:
        lines.append(f"Warning: {len(damaged)} unreadable regions count as glass.")
    return "\n  ".join(lines)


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


COMMANDS = (inspect, segment)
