"""Where training patches come from."""

from typing import Literal

from pydantic import Field

from steadyslide.settings.base import Settings

Pool = Literal[
    "any", "target", "other", "edge", "pale", "blue-ratio", "bayes-texture", "bayes-colour",
    "false-positives",
]  # fmt: skip
TILE_POOLS = ("any", "target", "other")


class Sampler(Settings):
    pool: Pool = Field(default="any", description="Where its patches are centred.")
    share: float = Field(default=1, gt=0, description="Its part of a batch, against the others'.")
    reach: int = Field(
        default=3, ge=0, le=64, description="`edge`, `blue-ratio`: dilate by so many tile pixels."
    )
    angles: list[float] | None = Field(
        default=None, min_length=1, description="Rotations in degrees, in place of `turns`."
    )
