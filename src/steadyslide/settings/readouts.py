"""What `measure` can be told, through a YAML file of the same shape."""

from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from steadyslide.core.stains import DAB_DENSITY, HAEMATOXYLIN_DENSITY
from steadyslide.settings.base import Settings
from steadyslide.settings.labels import LabelSettings

Vector = Annotated[list[Annotated[float, Field(ge=0)]], Field(min_length=3, max_length=3)]
Colour = Annotated[list[Annotated[float, Field(gt=1, le=255)]], Field(min_length=3, max_length=3)]

_MIN_SINE = 0.15  # of the angle between two stains; closer ones turn noise into stain


class StainSettings(Settings):
    haematoxylin: Vector = Field(
        default=HAEMATOXYLIN_DENSITY, description="Red, green and blue density."
    )
    dab: Vector = Field(default=DAB_DENSITY, description="Red, green and blue density.")
    glass: Colour | None = Field(
        default=None, description="White, in place of each slide's own glass."
    )
    min_dab_ratio: float = Field(
        default=0.45, ge=0, description="Least DAB per unit of haematoxylin."
    )
    max_eosin_share: float = Field(
        default=0.5,
        ge=0,
        le=1,
        description="A slide is refused if more of its sampled fields show eosin.",
    )

    @model_validator(mode="after")
    def _stains_differ(self) -> Self:
        lengths = np.linalg.norm(self.haematoxylin) * np.linalg.norm(self.dab)
        if np.linalg.norm(np.cross(self.haematoxylin, self.dab)) <= _MIN_SINE * lengths:
            raise ValueError("haematoxylin and dab must be two clearly different colours")
        return self


class CommonSettings(Settings):
    """Each read-out adds a section of its own to these."""

    stains: StainSettings = StainSettings()
    labels: LabelSettings = LabelSettings.model_validate(
        {"other": ["stroma"], "unlabelled": ["exclude", "fold", "gland"], "reviewed": ["reviewed"]}
    )
