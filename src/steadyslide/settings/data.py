"""How a cohort is split, cut into tiles and checked."""

from typing import Annotated, Literal

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat

from steadyslide.core.geometry import MicronsPerPx, Resolution
from steadyslide.settings.base import Settings, Share

USUAL_TEST_SHARE = 0.2


class SplitSettings(Settings):
    seed: NonNegativeInt = 0
    val: float = Field(default=0.2, ge=0, lt=1)
    test: float | None = Field(default=0.2, ge=0, lt=1)
    only_fold: NonNegativeInt | None = None

    def model_post_init(self, _: object) -> None:
        if self.val + (USUAL_TEST_SHARE if self.test is None else self.test) >= 1:
            raise ValueError("val and test leave nobody to train on; lower them")


class BackgroundSettings(Settings):
    rule: Literal["tissue", "thesis"] = "tissue"
    max_mode_share: float = Field(default=0.85, gt=0, le=1)
    min_edge: NonNegativeFloat = 40


class TileSettings(Settings):
    mpp: MicronsPerPx | None = Field(default=MicronsPerPx(1.0), ge=0.05, le=64)
    size: int = Field(default=128, ge=32, le=1024)
    background: BackgroundSettings = BackgroundSettings()
    partly_covered: Literal["ignore", "other"] = "ignore"
    point_um: float = Field(default=2.5, gt=0, le=100)
    gap_um: float = Field(default=0, ge=0, le=100)

    @property
    def resolution(self) -> Resolution:
        return Resolution(MicronsPerPx(self.mpp) if self.mpp else None)


class CheckSettings(Settings):
    min_tiles_per_split: NonNegativeInt = 20
    min_tiles_per_slide: NonNegativeInt = 1
    min_class_share: float = Field(default=0.02, ge=0, le=0.5)
    min_annotation_on_tissue: Share = 0.7
    min_mpp: PositiveFloat = 0.1
    max_mpp: PositiveFloat = 1.1
    not_duplicates: list[Annotated[list[str], Field(min_length=2)]] = []
