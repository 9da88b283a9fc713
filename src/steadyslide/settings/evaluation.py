"""How models are scored, turned into bundles and released."""

from typing import Annotated, Literal

from pydantic import Field

from steadyslide.settings.base import Settings

Stress = Literal["defocus", "scanner", "stain"]


class PostProcessing(Settings):
    rotations: bool = Field(
        default=False, description="Average over four quarter turns; 4× the time."
    )
    min_object_um2: float = Field(default=0, ge=0, le=1e5, description="Drop smaller regions.")
    min_hole_um2: float = Field(default=0, ge=0, le=1e5, description="Fill smaller holes.")


class EvaluateSettings(Settings):
    threshold: Literal["f1", "youden", "sensitivity"] = Field(
        default="f1", description="What the threshold is chosen for, on validation."
    )
    sensitivity: float = Field(
        default=0.95, gt=0, le=1, description="For `threshold: sensitivity`."
    )
    select_by: Literal["auc", "f1"] = Field(
        default="auc",
        description="The best run has the highest such score in its worst validation domain.",
    )
    stress: list[Stress] = Field(
        default=[], description="Simulated domains to add to validation and test."
    )
    stress_domains: list[str] | None = Field(
        default=None, description="Test domains to simulate from; null is all."
    )
    post_processing: PostProcessing = PostProcessing()


class GateSettings(Settings):
    floors: dict[str, Annotated[float, Field(ge=0, le=1)]] = Field(
        default={},
        description='Lowest test AUC for each domain that gates; "*" means every real domain.',
    )
    lower_bound: bool = Field(
        default=False, description="Hold the 95% interval's lower end to the floor."
    )
    max_drop: float = Field(
        default=0.01,
        ge=0,
        le=1,
        description="Largest loss of AUC against the champion in a gated domain.",
    )
