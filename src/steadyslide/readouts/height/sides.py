"""Tell the base of a region of epithelium from its surface, and both from its cut ends."""

import numpy as np
import scipy
import shapely
from numpy.typing import NDArray
from shapely import LineString, Polygon

from steadyslide.core.geometry import Mask, Points
from steadyslide.readouts.compartments import Compartment
from steadyslide.readouts.slide_map import SlideMap, sample

STEP_UM = 8
GLASS_REACH_UM = 32  # an outline may stop this far short of the true surface
_MIN_HOLE_UM2 = 100**2  # smaller holes are faults of the mask, or papillae cut across
_MIN_OPPOSITION = 0.6  # the cosine between two sides that face each other
_MAX_CROSSING = 0.6  # the cosine between two rays that can't both go through the layers
_BASE, _UNKNOWN, _SURFACE = -1, 0, 1


def without_small_holes(region: Polygon) -> Polygon:
    holes = [ring for ring in region.interiors if Polygon(ring).area >= _MIN_HOLE_UM2]
    return Polygon(region.exterior, holes)


def evenly_along(line: LineString) -> tuple[Points, float]:
    """Return the centres of equal steps of about STEP_UM, and their length."""
    vertices = shapely.get_coordinates(line)
    run = np.r_[0, np.hypot(*np.diff(vertices, axis=0).T).cumsum()]
    count = max(round(run[-1] / STEP_UM), 1)
    places = (np.arange(count) + 0.5) * run[-1] / count
    return np.column_stack([np.interp(places, run, axis) for axis in vertices.T]), run[-1] / count


def find_sides(region: Polygon, slide: SlideMap, max_thickness_um: float) -> tuple[Points, Points]:
    """Return points on the base and on the surface, where each faces the other."""
    rings = [_ring(ring, slide) for ring in shapely.get_rings(shapely.orient_polygons(region))]
    points, outward, sides = (np.concatenate(part) for part in zip(*rings, strict=True))
    reached, through = _cross(region, points, -outward, max_thickness_um)
    _, opposite = scipy.spatial.KDTree(points).query(reached)
    # From a cut end, a ray runs along the layers and meets neither side squarely.
    facing = through & ((outward * outward[opposite]).sum(axis=1) <= -_MIN_OPPOSITION)
    facing &= sides[opposite] == -sides
    facing &= sides != _UNKNOWN
    facing[facing] = ~_runs_along(points[facing], reached[facing])
    return points[facing & (sides == _BASE)], points[facing & (sides == _SURFACE)]


def _ring(ring: LineString, slide: SlideMap) -> tuple[Points, Points, NDArray[np.int64]]:
    """Return points around a ring, their outward directions, and what lies beyond each."""
    points, _ = evenly_along(ring)
    along = scipy.ndimage.gaussian_filter1d(points, 1.5, axis=0, order=1, mode="wrap")
    outward = along[:, ::-1] * (1, -1) / np.maximum(np.hypot(*along.T), 1e-9)[:, None]
    depths = np.arange(4, GLASS_REACH_UM + 1, 4)[:, None]
    beyond = sample(slide.compartments, points[:, None] + depths * outward[:, None])
    sides = np.select(
        [
            (beyond[:, :3] == Compartment.EXCLUDED).any(axis=1),
            (beyond == Compartment.GLASS).any(axis=1),
            (beyond >= Compartment.BAND).any(axis=1),
        ],
        [_UNKNOWN, _SURFACE, _BASE],
        _UNKNOWN,
    )
    return points, outward, sides


def _runs_along(starts: Points, ends: Points) -> Mask:
    """Mark rays that a shorter one cuts across: a cut end can face the base in a bend."""
    rays = np.asarray(shapely.linestrings(np.stack([starts, ends], axis=1)))
    lengths = shapely.length(rays)
    directions = (ends - starts) / lengths[:, None]
    one, other = shapely.STRtree(rays).query(rays)
    across = np.abs((directions[one] * directions[other]).sum(axis=1)) < _MAX_CROSSING
    across &= lengths[one] > lengths[other]
    one, other = one[across], other[across]
    return np.isin(np.arange(len(rays)), one[shapely.intersects(rays[one], rays[other])])


def _cross(
    region: Polygon, starts: Points, directions: Points, limit_um: float
) -> tuple[Points, Mask]:
    """Return where each ray leaves the region, and whether it does so within the limit."""
    shapely.prepare(region)
    ends, inside = starts.copy(), np.ones(len(starts), bool)
    for _ in range(int(limit_um / STEP_UM) + 1):
        ends[inside] += STEP_UM * directions[inside]
        inside[inside] = shapely.contains_xy(region, ends[inside])
        if not inside.any():
            break
    return ends, ~inside
