"""How models are scored, turned into bundles and released."""

from typing import Literal

from pydantic import Field, NonNegativeFloat

from steadyslide.settings.base import Settings, Share
from steadyslide.settings.checking import Bounds

Stress = Literal["defocus", "scanner", "stain"]


class PostProcessingSettings(Settings):
    rotations: bool = False
    min_object_um2: float = Field(default=0, ge=0, le=1e5)
    min_hole_um2: float = Field(default=0, ge=0, le=1e5)
    white: float | None = Field(default=None, gt=0, le=1)
    objects: bool = False
    split_um: float = Field(default=0, ge=0, le=50)
    smooth_um: float = Field(default=1.5, ge=0, le=50)
    clear_um: float = Field(default=3, gt=0, le=100)
    vote: Literal["count", "mean"] | None = None
    close_vote: Share = 0.2


class EvaluateSettings(Settings):
    threshold: Literal["f1", "youden", "sensitivity"] = "f1"
    sensitivity: float = Field(default=0.95, gt=0, le=1)
    tolerance: float = Field(default=0, ge=0, le=0.5)
    select_by: Literal["auc", "f1", "accuracy"] = "auc"
    select_on: Literal["all", "real"] = "all"
    match_um: float = Field(default=3, gt=0, le=1000)
    stress: list[Stress] = []
    severities: list[Literal[1, 2, 3]] = Field(default=[1, 2, 3], min_length=1)
    stress_domains: list[str] | None = None
    post_processing: PostProcessingSettings = PostProcessingSettings()


class ResultGate(Settings):
    floors: dict[str, Share] = {}
    max_drop: Share | None = None


class AmountGate(Settings):
    max_factor: float = Field(default=2, ge=1)
    max_rise: NonNegativeFloat = 0.15


class RescanGate(Settings):
    blocks: Literal["fails", "doubtful"] = "fails"
    domains: list[str] | None = None


class GateSettings(Settings):
    floors: dict[str, Share] = {}
    lower_bound: bool = False
    max_drop: Share = 0.01
    result: ResultGate = ResultGate()
    amount: AmountGate = AmountGate()
    rescans: RescanGate = RescanGate()
    bounds: Bounds = Bounds()
