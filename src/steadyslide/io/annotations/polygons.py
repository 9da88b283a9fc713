"""From the vertices in a file to valid geometry, and back to vertices that stay valid."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from steadyslide.core.geometry import Points
from steadyslide.io.annotations.shapes import NO_AREA as NO_AREA
from steadyslide.io.annotations.shapes import ShapeError

_LARGEST_COORDINATE = 1e12
_MOST_CROSSINGS_PER_EDGE = 50
_EDGES_SAMPLED = 128
_ANGLES = np.linspace(0, 2 * np.pi, 128, endpoint=False)
_UNIT_CIRCLE = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])


def to_vertices(pairs: Any) -> Points:
    """Return nested lists of numbers, or of their text, as (x, y) rows."""
    values = np.array(pairs, dtype=np.float64)
    if values.size == 0:
        raise ShapeError("it has no vertices")
    if values.ndim != 2 or values.shape[1] < 2:
        raise ValueError("its coordinates are not pairs of x and y")
    if not are_believable(values[:, :2]):
        raise ValueError("a coordinate is missing, or is not a believable number")
    return values[:, :2]


def are_believable(vertices: Points) -> bool:
    return bool(np.abs(vertices).max() < _LARGEST_COORDINATE)


def inscribed_ellipse(corners: Points) -> Points:
    """Return the outline of the ellipse that fills a rectangle at any angle."""
    half_sides = np.diff(corners[:3], axis=0) / 2
    return np.asarray((corners[0] + corners[2]) / 2 + _UNIT_CIRCLE @ half_sides)


def ellipse(corners: Points) -> Points:
    """Return the outline of the upright ellipse that fills the bounds of `corners`."""
    return inscribed_ellipse(rectangle(np.array([corners.min(axis=0), corners.max(axis=0)])))


def rectangle(corners: Points) -> Points:
    """Return the outline of a rectangle that is given by two corners, or by four in any order."""
    if len(corners) == 2:
        (left, top), (right, bottom) = corners
        return np.array([(left, top), (right, top), (right, bottom), (left, bottom)])
    if len(corners) == 4:
        x, y = (corners - corners.mean(axis=0)).T
        return corners[np.argsort(np.arctan2(y, x))]
    return corners


def enclosed(outline: Points, holes: Sequence[Points] = ()) -> BaseGeometry:
    """Return all that an outline winds around, so both lobes where it crosses itself."""
    if len(outline) < 3:
        raise ShapeError("an outline with fewer than three vertices has no area")
    area: BaseGeometry = shapely.Polygon(outline, [hole for hole in holes if len(hole) >= 3])
    if not area.is_valid:
        _refuse_scribble([outline, *holes])
        area = _repaired(area)
    if area.is_empty:
        raise ShapeError("the outline encloses no area")
    return area


def open_line(vertices: Points) -> BaseGeometry:
    if len(vertices) < 2:
        raise ShapeError(NO_AREA)
    return shapely.LineString(vertices)


def _repaired(geometry: BaseGeometry) -> BaseGeometry:
    repaired = shapely.make_valid(geometry, method="structure", keep_collapsed=False)
    # GEOS leaves lobes of opposite sense apart even where they share an edge.
    return repaired if repaired.is_valid else shapely.union_all(shapely.get_parts(repaired))


def _refuse_scribble(rings: Sequence[Points]) -> None:
    """Stop before a repair whose time would grow with the square of the vertices."""
    ends = np.concatenate([np.stack([ring[:-1], ring[1:]], axis=1) for ring in rings])
    if len(ends) <= _EDGES_SAMPLED:
        return
    edges = np.asarray(shapely.linestrings(ends))
    sample = edges[:: len(edges) // _EDGES_SAMPLED]
    crossings = shapely.STRtree(edges).query(sample, "crosses").shape[1]
    if crossings > _MOST_CROSSINGS_PER_EDGE * len(sample):
        raise ValueError("its outline crosses itself too often to be repaired")


def rounded(geometries: Sequence[BaseGeometry], decimals: int) -> NDArray[np.object_]:
    """Return each geometry with rounded coordinates, and valid after the rounding."""
    exact = np.array(geometries, dtype=object)
    result = shapely.transform(exact, lambda xy: xy.round(decimals))
    # Snap-rounding is always valid but slow, so it is kept for those that need it.
    for index in np.flatnonzero(~shapely.is_valid(result)):
        result[index] = shapely.set_precision(_repaired(exact[index]), 10.0**-decimals)
    return result
