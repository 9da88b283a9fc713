"""The cells under a shape, and their features."""

from collections.abc import Sequence
from typing import TypeVar

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from steadyslide.core.geometry import Box, Floats, Grid, Points
from steadyslide.core.rasterize import Rasterizer
from steadyslide.io.slides.slide import Slide
from steadyslide.teaching.features import Features

Item = TypeVar("Item")

_WINDOWS_PER_SHAPE = 16
_CELLS_PER_SHAPE = 128


def spread(items: Sequence[Item], most: int) -> list[Item]:
    """Return at most so many, evenly from the first to the last."""
    return [items[n] for n in np.linspace(0, len(items) - 1, min(len(items), most), dtype=int)]


def sample_shape(
    features: Features, slide: Slide, grid: Grid, area: BaseGeometry
) -> tuple[Points, Floats]:
    """Return level-0 points from all over an area that lies on the slide, and their features."""
    cells, side = (
        grid.coarsened(features.window.cell),
        features.window.align // features.window.cell,
    )
    places = _cells_under(area, cells, side)
    windows, owners = np.unique(places // side, axis=0, return_inverse=True)
    rows = [
        features.at(features.of(features.read(slide, grid, x, y)), places[owners == n] % side)
        for n, (y, x) in enumerate(windows.tolist())
    ]
    return cells.to_level0(places[owners.argsort(kind="stable"), ::-1] + 0.5), np.vstack(rows)


def _cells_under(area: BaseGeometry, cells: Grid, side: int) -> np.ndarray:
    """Return rows and columns. A shape that covers no cell's centre gets the cell it lies in."""
    left, top, right, bottom = (int(edge) for edge in area.bounds)
    bounds = cells.covering(Box(left, top, right + 1 - left, bottom + 1 - top)).coarsened(side)
    blocks = np.array(list(bounds.refined(side).blocks(side)))
    corners = np.hstack([blocks[:, :2], blocks[:, :2] + side]) * np.tile(cells.scale, 2)
    shapely.prepare(area)
    touched = blocks[shapely.intersects(area, shapely.box(*corners.T))].tolist()
    rasterizer, found = Rasterizer([(area, 1)]), []
    for block in spread(touched, _WINDOWS_PER_SHAPE):
        rasterizer.paint(canvas := np.zeros((side, side), np.uint8), cells, Box(*block))
        found.append(np.argwhere(canvas) + block[1::-1])
    if not len(inside := np.vstack(found)):
        point = shapely.get_coordinates(area.representative_point())
        return cells.from_level0(point)[:, ::-1].astype(np.intp)
    return np.random.default_rng(0).permutation(inside)[:_CELLS_PER_SHAPE]
