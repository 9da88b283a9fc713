"""Commands that judge a model, or bring one in."""

from pathlib import Path
from typing import Annotated

import typer

from steadyslide.cli.output import print_table
from steadyslide.cli.slides import Inputs, Mpp, Out, OverrideMpp, option


def check(
    context: typer.Context,
    inputs: Inputs,
    model: Annotated[
        list[str],
        typer.Option("--model", metavar="MODEL", help="A bundle or its address; may repeat."),
    ],
    out: Out,
    reference: Annotated[
        list[str] | None, option("DOMAIN", "What rescans are compared with; may repeat.")
    ] = None,
    mpp: Mpp = None,
    override_mpp: OverrideMpp = None,
    settings: Annotated[
        Path | None, option("YAML", "Your own bounds, and what labels mean.")
    ] = None,
) -> None:
    """Say, domain by domain, whether a model holds on these slides."""
    from steadyslide import api

    result = api.check(**context.params)
    for one in result.models:
        rows = [(name, found.verdict, found.reason) for name, found in one.domains.items()]
        print_table(one.name, ["Domain", "Verdict", "Why"], rows)
    for error in result.errors:
        typer.echo(f"Error: {error}", err=True)
    typer.echo(f"Page: {out / 'index.html'}")
    raise typer.Exit(int(bool(result.errors)))


def import_(
    file: Annotated[Path, typer.Argument(metavar="FILE.onnx", help="It takes float RGB.")],
    mpp: Annotated[
        float, option("X", "The µm per pixel that it was trained at.", min=0.01, max=100)
    ],
    classes: Annotated[str, option("other,NAME...", "Its outputs, in order.")],
    out: Annotated[Path, option("BUNDLE", "A new folder.")],
    mean: Annotated[str, option("R,G,B", "Taken from RGB of 0 to 1.")] = "0,0,0",
    std: Annotated[str, option("R,G,B", "What that is divided by.")] = "1,1,1",
    size: Annotated[
        int | None, option("PX", "Its input's side, if the graph leaves it open.", min=16, max=4096)
    ] = None,
) -> None:
    """Wrap an ONNX classifier or segmenter as a bundle."""
    from steadyslide import api

    means, deviations = _numbers(mean, "--mean"), _numbers(std, "--std")
    card = api.import_model(
        file, mpp=mpp, classes=classes.split(","), out=out, mean=means, std=deviations, size=size
    )
    typer.echo(
        f"Wrote {out}: a model of {card.task}, with one value for each {card.window.cell} px. "
        "It is unvalidated; `steadyslide check` scores it on your slides."
    )


def _numbers(text: str, name: str) -> list[float]:
    try:
        return [float(part) for part in text.split(",")]
    except ValueError as error:
        raise typer.BadParameter(
            "give three numbers, such as 0.5,0.5,0.5.", param_hint=name
        ) from error


COMMANDS = (check, import_)
