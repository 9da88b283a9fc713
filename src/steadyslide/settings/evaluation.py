"""How models are scored, turned into bundles and released."""

from typing import Annotated, Literal

from pydantic import Field

from steadyslide.settings.base import Settings
from steadyslide.settings.checking import Bounds

Stress = Literal["defocus", "scanner", "stain"]


class PostProcessingSettings(Settings):
    rotations: bool = Field(
        default=False, description="Average over four quarter turns; 4× the time."
    )
    min_object_um2: float = Field(default=0, ge=0, le=1e5, description="Drop smaller regions.")
    min_hole_um2: float = Field(default=0, ge=0, le=1e5, description="Fill smaller holes.")
    white: float | None = Field(
        default=None, gt=0, le=1, description="Pixels above this grey level are never the target."
    )
    objects: bool = Field(
        default=False, description="Task `pixels`: count, measure and score separate objects."
    )
    split_um: float = Field(
        default=0, ge=0, le=50, description="Cut apart touching objects of about this diameter."
    )
    smooth_um: float = Field(
        default=1.5, ge=0, le=50, description="Task `points`: average over a disc of this radius."
    )
    clear_um: float = Field(
        default=3, gt=0, le=100, description="Task `points`: a point is the highest within this."
    )
    vote: Literal["count", "mean"] | None = Field(
        default=None,
        description="Task `tiles`: one class per image, by `count` of tiles or `mean` probability.",
    )
    close_vote: float = Field(
        default=0.2, ge=0, le=1, description="Flag a vote that is won by a smaller share."
    )


class EvaluateSettings(Settings):
    threshold: Literal["f1", "youden", "sensitivity"] = Field(
        default="f1", description="What the threshold is chosen for, on validation."
    )
    sensitivity: float = Field(
        default=0.95, gt=0, le=1, description="For `threshold: sensitivity`."
    )
    tolerance: float = Field(
        default=0,
        ge=0,
        le=0.5,
        description="Take the highest threshold whose F1 or Youden's J is this near the best.",
    )
    select_by: Literal["auc", "f1", "accuracy"] = Field(
        default="auc",
        description="The best run leads by this in its worst validation domain; points go by `f1`.",
    )
    select_on: Literal["all", "real"] = Field(
        default="all",
        description="Those domains are `all`, simulated ones too, or the `real` ones.",
    )
    match_um: float = Field(
        default=3, gt=0, le=1000, description="Task `points`: a detection this near is a hit."
    )
    stress: list[Stress] = Field(
        default=[], description="Simulated domains to add to validation and test."
    )
    severities: list[Literal[1, 2, 3]] = Field(
        default=[1, 2, 3], min_length=1, description="How strong the simulations are."
    )
    stress_domains: list[str] | None = Field(
        default=None, description="Test domains to simulate from; null is all."
    )
    post_processing: PostProcessingSettings = PostProcessingSettings()


Floors = dict[str, Annotated[float, Field(ge=0, le=1)]]


class ResultGate(Settings):
    floors: Floors = Field(
        default={},
        description="Lowest F1 (accuracy for votes) by domain; else, that of calling all target.",
    )
    max_drop: float | None = Field(
        default=None,
        ge=0,
        le=1,
        description="Its largest loss against the champion; null is twice `gate.max_drop`.",
    )


class AmountGate(Settings):
    max_factor: float = Field(
        default=2, ge=1, description="Largest factor between a predicted and a true area or count."
    )
    max_rise: float = Field(
        default=0.15, ge=0, description="Largest rise of that factor against the champion."
    )


class RescanGate(Settings):
    blocks: Literal["fails", "doubtful"] = "fails"  # the mildest verdict that stops a release
    domains: list[str] | None = None  # None is every test domain that has rescans


class GateSettings(Settings):
    floors: Floors = Field(
        default={},
        description='Lowest test AUC (F for points) in each gated domain; "*" is each real one.',
    )
    lower_bound: bool = Field(
        default=False, description="Hold the 95% interval's worse end to each floor."
    )
    max_drop: float = Field(
        default=0.01,
        ge=0,
        le=1,
        description="Largest loss of that score against the champion in a gated domain.",
    )
    rescans: RescanGate = RescanGate()
    bounds: Bounds = Bounds()
    result: ResultGate = ResultGate()
    amount: AmountGate = AmountGate()
