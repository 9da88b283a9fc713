"""The command that serves the viewer."""

import os
from pathlib import Path
from typing import Annotated

import typer

from steadyslide.cli.slides import Inputs, Mpp, option


def view(
    inputs: Inputs,
    model: Annotated[
        list[str] | None,
        typer.Option("--model", metavar="MODEL", help="As for segment; may repeat."),
    ] = None,
    results: Annotated[
        list[Path] | None, option("DIR", "Of tissue, segment or measure; may repeat.")
    ] = None,
    encoder: Annotated[str | None, option("NAME", "To learn strokes on, as for teach.")] = None,
    mpp: Mpp = None,
    port: Annotated[int | None, option("N", "On 127.0.0.1.", min=0, max=65535)] = None,
    no_browser: Annotated[
        bool, typer.Option("--no-browser", help="Only print the address.")
    ] = False,
) -> None:
    """Look at slides and results in the browser, draw a few strokes, and get a model."""
    # Before NumPy loads. On a head's small matrices, BLAS's threads only keep the tiles waiting.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    from steadyslide.viewer.library import Library
    from steadyslide.viewer.server import serve

    def announce(address: str) -> None:
        typer.echo(address)
        typer.echo("Open that address in a browser. Stop the viewer with Ctrl-C.", err=True)

    bundles = {}
    if model:
        from steadyslide.api import load_model

        bundles = {name: load_model(name) for name in model}
    library = Library(inputs, bundles, results or [], mpp, encoder)
    serve(library, port, announce, not no_browser)
