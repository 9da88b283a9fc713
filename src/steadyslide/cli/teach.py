"""The command that learns from a few strokes."""

from pathlib import Path
from typing import Annotated

import typer

from steadyslide.cli.slides import Inputs, Mpp, OverrideMpp, option


def teach(
    context: typer.Context,
    inputs: Inputs,
    out: Annotated[Path, option("BUNDLE", "A new folder.")],
    target: Annotated[
        list[str] | None, option("NAME", "A class to find; may repeat. Without it, all classes.")
    ] = None,
    encoder: Annotated[
        str | None, option("NAME", "builtin, or a timm model as hf://OWNER/NAME or a folder.")
    ] = None,
    model_mpp: Annotated[float, option("X", "µm per pixel that the model works at.")] = 1.0,
    mpp: Mpp = None,
    override_mpp: OverrideMpp = None,
) -> None:
    """Learn a model from a few shapes of each class, drawn on slides."""
    from steadyslide import api

    card = api.teach(**context.params)
    slides = card.training_data.slides
    typer.echo(
        f"Wrote {out}: it finds {', '.join(card.classes[1:])}, learnt from {slides} "
        f"slide{'s' * (slides > 1)} on the features of {card.encoder}.\n{card.warning}"
    )
