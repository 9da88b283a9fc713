"""Polygons with holes from a mask, traced band by band."""

from collections.abc import Iterable, Iterator
from itertools import chain
from typing import Any

import cv2
import numpy as np
import shapely
from contourpy import LineType, contour_generator
from numpy.typing import NDArray

from steadyslide.core.geometry import Grid, Mask
from steadyslide.core.raster import Raster

# In mask pixels. Two outlines are √½ or more apart, so moving each by under half keeps them so.
TOLERANCE = 0.35
_TRACED_CELLS = 1_000_000  # per band; tracing takes some 40 bytes for each
_RINGS_AT_ONCE = 20_000

Line = NDArray[np.float64]
Geometries = NDArray[Any]


def trace_raster(raster: Raster, value: int) -> Iterator[Geometries]:
    bands = raster.bands(max(_TRACED_CELLS // raster.grid.width, 1))
    return trace_outlines((band == value for band in bands), raster.grid)


def trace_outlines(bands: Iterable[Mask], grid: Grid) -> Iterator[Geometries]:
    """Yield arrays of level-0 polygons that hold exactly the centres of the mask's pixels."""
    rings: list[Geometries] = []
    cut: list[Line] = []
    blank = np.zeros((1, grid.width), bool)
    above, top, limit = blank, -1, _RINGS_AT_ONCE
    for band in chain(bands, [blank]):
        # Neighbouring bands share a row, so that their lines meet end to end.
        points, starts = _trace(np.concatenate([above, band]), top)
        lengths = np.diff(starts)
        is_closed = (points[starts[:-1]] == points[starts[1:] - 1]).all(1)
        ends = zip(starts[:-1][~is_closed].tolist(), starts[1:][~is_closed].tolist(), strict=True)
        joined, cut = _joined(cut + [points[start:stop].copy() for start, stop in ends])
        if joined or is_closed.any():
            whole = np.concatenate([points[np.repeat(is_closed, lengths)], *joined])
            rings.append(
                _simplified(whole, [*lengths[is_closed].tolist(), *map(len, joined)], grid)
            )
        above, top = band[-1:], top + len(band)
        if rings and (band is blank or sum(map(len, rings)) > limit):
            polygons, waiting = _nested(np.concatenate(rings))
            rings, limit = [waiting], _RINGS_AT_ONCE + 2 * len(waiting)
            yield polygons


def _trace(rows: Mask, top: int) -> tuple[Line, NDArray[np.int64]]:
    """Return the points of all lines, and where each starts and the last one ends.

    Lines run anticlockwise around the mask, and clockwise around its holes.
    """
    left, _, width, _ = cv2.boundingRect(rows.view(np.uint8))
    if not width:
        return np.empty((0, 2)), np.zeros(1, np.int64)
    framed = np.pad(rows[:, left : left + width], ((0, 0), (1, 1)))
    lines: Any = contour_generator(z=framed, line_type=LineType.ChunkCombinedOffset).lines(0.5)
    (points,), (starts,) = lines
    points += (left - 0.5, top + 0.5)
    return points, starts.astype(np.int64)


def _joined(lines: list[Line]) -> tuple[list[Line], list[Line]]:
    """Join lines end to start; return those that close, and those that go on in the next band."""
    by_start = {line[0].tobytes(): line for line in lines}
    ends = {line[-1].tobytes() for line in lines}
    closed: list[Line] = []
    cut: list[Line] = []
    for start in sorted(by_start, key=ends.__contains__):  # loose ends first
        parts: list[Line] = []
        at = start
        while (line := by_start.pop(at, None)) is not None:
            parts.append(line[1:] if parts else line)
            at = line[-1].tobytes()
        if parts:
            (closed if at == start else cut).append(np.concatenate(parts))
    return closed, cut


def _simplified(points: Line, lengths: list[int], grid: Grid) -> Geometries:
    rings: Any = shapely.linearrings(points, indices=np.repeat(np.arange(len(lengths)), lengths))
    is_shell = shapely.is_ccw(rings)
    # Normalising moves a ring's start to its lowest corner, whichever band it began in.
    rings = shapely.normalize(rings)
    rings[~is_shell] = shapely.reverse(rings[~is_shell])
    rings = shapely.simplify(rings, TOLERANCE, preserve_topology=False)
    return np.asarray(shapely.transform(rings, grid.to_level0))


def _nested(rings: Geometries) -> tuple[Geometries, Geometries]:
    """Give each hole, which now runs anticlockwise, to the smallest shell around it.

    Return the polygons, and the holes whose shell is still open.
    """
    rings = rings[np.lexsort(shapely.bounds(rings).T[[2, 3, 0, 1]])]
    is_hole = shapely.is_ccw(rings)
    shells, holes = rings[~is_hole], rings[is_hole]
    if not len(shells):
        return shells, holes
    filled: Any = shapely.polygons(shells)
    corners = shapely.STRtree(shapely.get_point(holes, 0))
    around, held = corners.query(filled, predicate="contains")
    largest_first = np.argsort(-shapely.area(filled)[around])
    owners = np.full(len(holes), -1)
    owners[held[largest_first]] = around[largest_first]
    numbers = np.concatenate([np.arange(len(shells)), owners])
    order = np.argsort(numbers, kind="stable")[np.count_nonzero(owners < 0) :]
    polygons: Any = shapely.polygons(np.concatenate([shells, holes])[order], indices=numbers[order])
    return polygons, holes[owners < 0]
