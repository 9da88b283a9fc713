"""Where training patches come from."""

from typing import Literal

from pydantic import Field, PositiveFloat

from steadyslide.settings.base import Settings

Pool = Literal[
    "any", "target", "other", "edge", "pale", "blue-ratio", "bayes-texture", "bayes-colour",
    "false-positives",
]  # fmt: skip
TILE_POOLS = ("any", "target", "other")


class Sampler(Settings):
    pool: Pool = "any"
    share: PositiveFloat = 1
    reach: int = Field(default=3, ge=0, le=64)
    angles: list[float] | None = Field(default=None, min_length=1)
