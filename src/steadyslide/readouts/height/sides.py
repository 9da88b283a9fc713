"""Tell the base of a region of epithelium from its surface, and both from its cut ends."""

from typing import Any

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
_MIN_MARKED_OPPOSITION = 0.8  # more than a strip's corner has to the end of a basal line
_MAX_CROSSING = 0.6  # the cosine between two rays that can't both go through the layers
_MAX_LINE_GAP_UM = 100  # how far from the outline a basal line may be drawn
_LINE_SLACK_UM = 24  # an outline this much further from the line than the nearest is marked too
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


class BasalLines:
    """The lines that a user drew. Each part of one marks the outline that is nearest to it."""

    def __init__(self, slide: SlideMap, regions: list[Polygon]) -> None:
        lines = shapely.transform(np.array(slide.basal_lines, object), slide.microns.from_level0)
        area = slide.microns.box.expanded(_MAX_LINE_GAP_UM)
        on_slide = shapely.clip_by_rect(lines, area.x, area.y, area.right, area.bottom)
        points, gaps = _vertices(on_slide), np.empty(0)
        if len(points):
            gaps = scipy.spatial.KDTree(_vertices(regions)).query(points)[0]
        is_near = gaps <= _MAX_LINE_GAP_UM
        self.strays = len(lines) > 0 and np.count_nonzero(is_near) <= len(points) / 2
        self._tree = scipy.spatial.KDTree(points[is_near])
        self._reach = np.r_[gaps[is_near] + _LINE_SLACK_UM, 0]

    def distances(self, outline: Points) -> NDArray[np.float64]:
        """Return each point's distance to the line that marks it; infinity if none does."""
        distances, nearest = self._tree.query(outline)
        return np.where(distances <= self._reach[nearest], distances, np.inf)


def _vertices(shapes: Any) -> Points:
    return shapely.get_coordinates(shapely.segmentize(shapes, STEP_UM / 2))


def find_sides(
    region: Polygon, slide: SlideMap, lines: BasalLines, max_thickness_um: float
) -> tuple[Points, Points]:
    """Return points on the base and on the surface, where each faces the other."""
    rings = [_ring(ring, slide) for ring in shapely.get_rings(shapely.orient_polygons(region))]
    points, outward, sides = (np.concatenate(part) for part in zip(*rings, strict=True))
    reached, through = _cross(region, points, -outward, max_thickness_um)
    _, opposite = scipy.spatial.KDTree(points).query(reached)
    # From a cut end, a ray runs along the layers and meets neither side squarely.
    opposition = -(outward * outward[opposite]).sum(axis=1)
    facing = through & (opposition >= _MIN_OPPOSITION)
    # Where a line is drawn, it decides: of two opposite points, the nearer to it is the base.
    near = lines.distances(points)
    sides = np.select([near < near[opposite], near > near[opposite]], [_BASE, _SURFACE], sides)
    facing &= (near <= near[opposite]) | (opposition >= _MIN_MARKED_OPPOSITION)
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
