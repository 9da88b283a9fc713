"""What registration finds."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike
from pydantic import ConfigDict, TypeAdapter, ValidationError, with_config

from steadyslide.core.errors import SteadyslideError
from steadyslide.core.geometry import Box, Points
from steadyslide.core.transforms import Transform


@with_config(ConfigDict(allow_inf_nan=False))
@dataclass(frozen=True)
class Alignment:
    """Points are rows of x and y, in level-0 pixels from the corner of the first pixel."""

    transform: Transform  # from FIXED to MOVING
    moving_bounds: Box  # the scanned part of MOVING
    same_glass: bool  # a rescan, and not a serial section
    fit: float  # the share of patches that match where the transform puts them, from 0 to 1
    residual_px: float  # how far the median of those is off, in FIXED's pixels

    def to_moving(self, points: ArrayLike) -> Points:
        return self.transform.forward(_rows(points)).reshape(np.shape(points))

    def to_fixed(self, points: ArrayLike) -> Points:
        return self.transform.inverse(_rows(points)).reshape(np.shape(points))

    def to_json(self) -> str:
        return TypeAdapter(Alignment).dump_json(self).decode()

    @staticmethod
    def from_json(text: str | bytes) -> "Alignment":
        """Read what `to_json` returns, or the alignment.json that `align` writes."""
        try:
            return TypeAdapter(Alignment).validate_json(text)
        except ValidationError as error:
            cause = error.errors()[0]["msg"]
            raise SteadyslideError(f"This is no alignment ({cause}). Align again.") from error


def _rows(points: ArrayLike) -> Points:
    return np.asarray(points, np.float64).reshape(-1, 2)
