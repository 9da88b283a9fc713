"""From a project's settings to a model's card."""

from collections.abc import Sequence
from typing import Any

from steadyslide.data.tiles.cohort import TiledSlide
from steadyslide.models.card import ModelCard, TrainingData, Window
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


def training_data(slides: Sequence[TiledSlide]) -> TrainingData:
    other, *targets = map(
        sum, zip(*(slide.facts.classes.values() for slide in slides), strict=True)
    )
    return TrainingData(
        slides=len(slides),
        patients=len({slide.patient for slide in slides}),
        tiles=sum(slide.facts.labelled for slide in slides),
        target_share=round(sum(targets) / (sum(targets) + other), 4),
        domains=sorted({slide.domain for slide in slides}),
    )
