"""A whole slide's compartments and positive pixels, looked up by position in µm."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely import Polygon
from shapely.geometry.base import BaseGeometry

from steadyslide.core.geometry import Box, Grid, Pixels, Points
from steadyslide.core.outlines import trace_raster
from steadyslide.core.raster import Raster
from steadyslide.readouts.compartments import Compartment

_POINTS_PER_READ = 128


@dataclass(frozen=True)
class SlideMap:
    microns: Grid  # the slide at 1 µm/px, which is what the two rasters take for level 0
    compartments: Raster
    positive_share: Raster  # in 255ths
    areas: NDArray[np.int64]  # µm², by compartment; only tissue is counted
    positives: NDArray[np.int64]  # positive µm², or cells, by compartment
    cells: Points  # rows of x, y and compartment
    basal_lines: Sequence[BaseGeometry] = ()  # drawn along the epithelium's base, on level 0

    def area_mm2(self, compartment: Compartment) -> float:
        return int(self.areas[compartment]) / 1e6

    def outlines(self, compartment: Compartment) -> list[Polygon]:
        return [one for some in trace_raster(self.compartments, compartment) for one in some]

    def to_level0(self, shape: BaseGeometry) -> BaseGeometry:
        return shapely.transform(shape, self.microns.to_level0)


def window_around(raster: Raster, points: Points) -> tuple[Pixels, Box]:
    """Return the smallest part of a raster that holds the points, and where it lies."""
    cells = np.floor(raster.grid.from_level0(points.reshape(-1, 2)))
    first = cells.min(axis=0)
    box = Box(*map(int, (*first, *(cells.max(axis=0) - first + 1))))
    return raster.window(raster.grid, box), box


def sample(raster: Raster, points: Points) -> Pixels:
    """Look up (n, k, 2) points that follow a line, so that each read is a small one."""
    values = []
    for some in np.split(points, range(_POINTS_PER_READ, len(points), _POINTS_PER_READ)):
        window, box = window_around(raster, some)
        cells = np.floor(raster.grid.from_level0(some)).astype(int) - box[:2]
        values.append(window[cells[..., 1], cells[..., 0]])
    return np.concatenate(values)
