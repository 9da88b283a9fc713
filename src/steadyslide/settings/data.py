"""How a cohort is split, cut into tiles and checked."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from steadyslide.core.geometry import MicronsPerPx, Resolution
from steadyslide.settings.base import Settings

USUAL_TEST_SHARE = 0.2


class SplitSettings(Settings):
    seed: int = Field(default=0, ge=0, description="Another seed assigns the patients anew.")
    val: float = Field(
        default=0.2, ge=0, lt=1, description="Share of unassigned patients that validate."
    )
    test: float | None = Field(
        default=0.2,
        ge=0,
        lt=1,
        description="Share that test, without folds; null is 0.2, or 0 if the manifest names some.",
    )
    only_fold: int | None = Field(
        default=None, ge=0, description="Run this one fold, counted from 0; null is all."
    )

    @model_validator(mode="after")
    def _leave_some_to_train(self) -> Self:
        if self.val + (USUAL_TEST_SHARE if self.test is None else self.test) >= 1:
            raise ValueError("val and test leave nobody to train on; lower them")
        return self


class BackgroundSettings(Settings):
    rule: Literal["tissue", "thesis"] = Field(
        default="tissue",
        description="`tissue` goes by the overview; `thesis` tests each tile by the limits below.",
    )
    max_mode_share: float = Field(
        default=0.85,
        gt=0,
        le=1,
        description="Background if more pixels lie within ±10 of the mode (MRP).",
    )
    min_edge: float = Field(
        default=40, ge=0, description="Background if the Laplacian's largest magnitude is lower."
    )


class TileSettings(Settings):
    mpp: MicronsPerPx | None = Field(
        default=MicronsPerPx(1.0),
        ge=0.05,
        le=64,
        description="µm per pixel; null is each image's own pixels, which then stand for µm too.",
    )
    size: int = Field(default=128, ge=32, le=1024, description="Tile side in pixels.")
    background: BackgroundSettings = BackgroundSettings()
    partly_covered: Literal["ignore", "other"] = Field(
        default="ignore", description="Task `tiles`: what a tile is that an outline covers in part."
    )
    point_um: float = Field(
        default=2.5, gt=0, le=100, description="Task `points`: radius of the disc that is learnt."
    )
    gap_um: float = Field(
        default=0,
        ge=0,
        le=100,
        description="Task `pixels`: teach a gap this wide between objects that touch.",
    )

    @property
    def resolution(self) -> Resolution:
        return Resolution(MicronsPerPx(self.mpp) if self.mpp else None)


class CheckSettings(Settings):
    min_tiles_per_split: int = Field(
        default=20, ge=0, description="Fewest labelled tiles in a split."
    )
    min_tiles_per_slide: int = Field(
        default=1, ge=0, description="Fewest usable tiles from a slide."
    )
    min_class_share: float = Field(
        default=0.02, ge=0, le=0.5, description="Smallest share of the rarest class in a split."
    )
    min_annotation_on_tissue: float = Field(
        default=0.7,
        ge=0,
        le=1,
        description="Smallest share of a slide's target that lies on tissue.",
    )
    min_mpp: float = Field(
        default=0.1, gt=0, description="Finest believable pixel size of a slide."
    )
    max_mpp: float = Field(
        default=1.1, gt=0, description="Coarsest acceptable pixel size of a slide."
    )
    not_duplicates: list[Annotated[list[str], Field(min_length=2)]] = Field(
        default=[], description="Lists of slides that were taken for near-duplicates, and are not."
    )
