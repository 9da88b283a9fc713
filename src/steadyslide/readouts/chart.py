"""A slide's compartments and DAB at 4 µm/px, looked up by position in µm."""

import numpy as np
import shapely
from shapely import Polygon
from shapely.geometry.base import BaseGeometry

from steadyslide.core.geometry import Box, Grid, Pixels, Points
from steadyslide.core.outlines import trace_raster
from steadyslide.core.raster import Raster
from steadyslide.readouts.compartments import Compartment

CHART_UM = 4
_POINTS_PER_READ = 128


class Chart:
    def __init__(self, micron_grid: Grid) -> None:
        self._microns = micron_grid
        self._grid = Grid(micron_grid.width, micron_grid.height, 1, 1).coarsened(CHART_UM)
        self._compartments, self._dab = Raster(self._grid), Raster(self._grid)

    def append(self, layers: Pixels) -> None:
        """Add rows of compartments, and of the DAB-positive share in 255ths."""
        self._compartments.append(layers[0])
        self._dab.append(layers[1])

    def outlines(self, compartment: Compartment) -> list[Polygon]:
        return [one for some in trace_raster(self._compartments, compartment) for one in some]

    def compartments_around(self, shape: BaseGeometry, reach_um: float) -> Pixels:
        corners = np.reshape(shape.bounds, (2, 2)) + np.array([[-reach_um], [reach_um]])
        return self._compartments.window(self._grid, _box_around(corners // CHART_UM))

    def compartments_at(self, points: Points) -> Pixels:
        return self._sample(self._compartments, points)

    def dab_at(self, points: Points) -> Pixels:
        return self._sample(self._dab, points)

    def to_level0(self, shapes: list[BaseGeometry]) -> list[BaseGeometry]:
        return list(shapely.transform(np.array(shapes, object), self.points_to_level0))

    def points_to_level0(self, points: Points) -> Points:
        return points * (self._microns.scale_x, self._microns.scale_y)

    def _sample(self, raster: Raster, points: Points) -> Pixels:
        """Look up (n, k, 2) points that follow a line, so that each read is a small one."""
        values = []
        for start in range(0, len(points), _POINTS_PER_READ):
            cells = (points[start : start + _POINTS_PER_READ] // CHART_UM).astype(int)
            box = _box_around(cells.reshape(-1, 2))
            window = raster.window(self._grid, box)
            values.append(window[cells[..., 1] - box.y, cells[..., 0] - box.x])
        return np.concatenate(values)


def _box_around(cells: Points) -> Box:
    first = cells.min(axis=0)
    return Box(*map(int, (*first, *(cells.max(axis=0) - first + 1))))
