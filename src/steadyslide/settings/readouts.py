"""What `measure` can be told, through a YAML file of the same shape; see docs/measure.md."""

from typing import Annotated

import numpy as np
from pydantic import Field, NonNegativeFloat

from steadyslide.core.stains import DAB_DENSITY, HAEMATOXYLIN_DENSITY
from steadyslide.settings.base import Settings, Share
from steadyslide.settings.labels import LabelSettings

Vector = Annotated[list[NonNegativeFloat], Field(min_length=3, max_length=3)]
Colour = Annotated[list[Annotated[float, Field(gt=1, le=255)]], Field(min_length=3, max_length=3)]

_MIN_SINE = 0.15  # of the angle between two stains; closer ones turn noise into stain


class StainSettings(Settings):
    haematoxylin: Vector = HAEMATOXYLIN_DENSITY
    dab: Vector = DAB_DENSITY
    glass: Colour | None = None
    min_dab_ratio: NonNegativeFloat = 0.45
    max_eosin_share: Share = 0.5

    def model_post_init(self, _: object) -> None:
        lengths = np.linalg.norm(self.haematoxylin) * np.linalg.norm(self.dab)
        if np.linalg.norm(np.cross(self.haematoxylin, self.dab)) <= _MIN_SINE * lengths:
            raise ValueError("haematoxylin and dab must be two clearly different colours")


class CommonSettings(Settings):
    """Each read-out adds a section of its own to these."""

    stains: StainSettings = StainSettings()
    labels: LabelSettings = LabelSettings.model_validate(
        {"other": ["stroma"], "unlabelled": ["exclude", "fold", "gland"], "reviewed": ["reviewed"]}
    )
