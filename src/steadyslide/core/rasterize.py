"""Polygons painted onto any grid, by pixel centre."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from steadyslide.core.geometry import Box, Grid

Indices = NDArray[np.int64]


class Rasterizer:
    """Paints each geometry with its code, smaller over larger, so that nested outlines show.

    A pixel is inside if its centre is; a centre on an edge goes to the right or below. OpenCV's
    fill would add half a pixel all round, and its result would depend on the box.
    """

    def __init__(self, coded: Sequence[tuple[BaseGeometry, int]]) -> None:
        geometries, codes = zip(*coded, strict=True) if coded else ((), ())
        polygons, owners = shapely.get_parts(np.array(geometries, object), return_index=True)
        spanned = shapely.area(shapely.polygons(shapely.get_exterior_ring(polygons)))
        polygon_codes = np.array(codes, np.int64)[owners]
        order = np.lexsort([polygon_codes, -spanned])
        self._codes = polygon_codes[order]
        # A ring that misses a box changes nothing in it, so holes are indexed one by one.
        rings, self._ring_polygons = shapely.get_rings(polygons[order], return_index=True)
        self._tree = shapely.STRtree(rings)
        self._x, self._y = shapely.get_coordinates(rings).T.copy()
        self._ring_sizes = shapely.get_num_coordinates(rings).astype(np.int64)
        self._ring_starts = np.cumsum(self._ring_sizes) - self._ring_sizes

    def paint(self, canvas: NDArray[Any], grid: Grid, box: Box) -> None:
        """Paint onto `canvas`, a contiguous array that holds `box`."""
        polygons, places = self._crossings(grid, box)
        # Along a row, a polygon's crossings alternate between entering and leaving.
        order = np.lexsort([places, polygons])
        starts, stops = places[order[::2]], places[order[1::2]]
        spans = np.column_stack([starts, stops, self._codes[polygons[order[::2]]]])[starts < stops]
        flat = canvas.reshape(-1)
        for start, stop, code in zip(*spans.T.tolist(), strict=True):
            flat[start:stop] = code

    def _crossings(self, grid: Grid, box: Box) -> tuple[Indices, Indices]:
        """Return each crossing of an edge and a row of centres: its polygon and its flat index."""
        scale_x, scale_y = grid.scale_x, grid.scale_y
        rings = self._tree.query(
            shapely.box(box.x * scale_x, box.y * scale_y, box.right * scale_x, box.bottom * scale_y)
        )
        ring, edges = _runs(self._ring_starts[rings], self._ring_sizes[rings] - 1)
        y0, y1 = self._y[edges] / scale_y, self._y[edges + 1] / scale_y
        first = _next_centre(np.minimum(y0, y1), box.y, box.bottom)
        edge, rows = _runs(first, _next_centre(np.maximum(y0, y1), box.y, box.bottom) - first)
        x0, x1 = self._x[edges[edge]] / scale_x, self._x[edges[edge] + 1] / scale_x
        x = x0 + (rows + 0.5 - y0[edge]) * (x1 - x0) / (y1[edge] - y0[edge])
        columns = _next_centre(x, box.x, box.right)
        return self._ring_polygons[rings[ring[edge]]], (rows - box.y) * box.width + columns - box.x


def _next_centre(positions: NDArray[np.float64], low: int, high: int) -> Indices:
    return np.ceil(positions - 0.5).clip(low, high).astype(np.int64)


def _runs(starts: Indices, lengths: Indices) -> tuple[Indices, Indices]:
    """Return the members of every range(start, start + length), and the range that each is of."""
    owners = np.repeat(np.arange(len(starts)), lengths)
    return owners, np.arange(len(owners)) + (starts - np.cumsum(lengths) + lengths)[owners]
