"""From a project's settings to a model's card."""

from typing import Any

from steadyslide.models.card import ModelCard, Window
from steadyslide.settings.params import Params


def new_card(params: Params, mpp: float | None, window: Window, **fields: Any) -> ModelCard:
    settings = {
        "name": params.name,
        "task": params.task,
        "classes": params.labels.class_names,
        "background": dict(params.tile.background),
        "post_processing": dict(params.evaluate.post_processing),
    }
    return ModelCard.model_validate(settings | {"mpp": mpp, "window": window} | fields)
