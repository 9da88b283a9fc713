"""The cells under a shape."""

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from steadyslide.core.geometry import Box, Grid
from steadyslide.core.rasterize import Rasterizer
from steadyslide.teaching.features import CORE, Cells

MOST_CELLS = 128
_MOST_WINDOWS = 16


def cells_under(area: BaseGeometry, grid: Grid) -> Cells:
    """Return some from all over the area, in random order."""
    left, top, right, bottom = (int(edge) for edge in area.bounds)
    bounds = grid.covering(Box(left, top, right + 1 - left, bottom + 1 - top))
    windows = np.array(list(bounds.coarsened(CORE).refined(CORE).blocks(CORE)))
    corners = np.hstack([windows[:, :2], windows[:, :2] + CORE]) * np.tile(grid.scale, 2)
    shapely.prepare(area)
    touched = windows[shapely.intersects(area, shapely.box(*corners.T))]
    rng, rasterizer, found = np.random.default_rng(0), Rasterizer([(area, 1)]), []
    for window in rng.permutation(touched)[:_MOST_WINDOWS].tolist():
        rasterizer.paint(canvas := np.zeros((CORE, CORE), np.uint8), grid, Box(*window))
        found.append(np.argwhere(canvas) + window[1::-1])
    inside = rng.permutation(np.vstack(found))[:MOST_CELLS]
    return inside if len(inside) else cell_within(area, grid)


def cell_within(areas: object, grid: Grid) -> Cells:
    """Return one for each area, even if that covers no cell's centre."""
    points = shapely.get_coordinates(shapely.point_on_surface(np.asarray(areas)))
    return grid.from_level0(points)[:, ::-1].astype(np.intp)
