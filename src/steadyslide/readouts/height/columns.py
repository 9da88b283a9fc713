"""Columns from the base to the surface along the epithelium's mid-line, and their staining."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import scipy
import shapely
from numpy.typing import NDArray
from shapely import LineString, Polygon

from steadyslide.core.geometry import Mask, Points
from steadyslide.readouts.compartments import Compartment
from steadyslide.readouts.height import sides
from steadyslide.readouts.slide_map import SlideMap, sample, window_around

Values = NDArray[np.float64]
HeightRule = Callable[[Values, Mask, Values], Values]  # of DAB shares, `inside` and thicknesses

LEVELS = 100
_HEIGHTS = (np.arange(LEVELS)[:, None] + 0.5) / LEVELS
_MIN_STRAIGHTNESS = 0.5  # the cosine of the bend between a column's halves
_MIN_INSIDE = 0.7
_MIN_THICKNESS_UM = 20
_MIN_COLUMNS = 5


@dataclass(frozen=True)
class Run:
    """Neighbouring columns that can all be measured."""

    middles: Points
    step_um: float
    thickness_um: Values
    stained_height: Values
    dab_by_tenth: Values  # of each column, the positive share in each tenth of its height


def measure_columns(
    region: Polygon,
    slide: SlideMap,
    lines: sides.BasalLines,
    max_thickness_um: float,
    stained_heights: HeightRule,
) -> tuple[list[Run], list[Points]]:
    """Return the runs of a region, and the points of its mid-line that can't be measured."""
    corners = np.reshape(region.bounds, (2, 2)) + sides.GLASS_REACH_UM * np.array([[-1], [1]])
    if not (
        slide.basal_lines or Compartment.GLASS in window_around(slide.compartments, corners)[0]
    ):
        return [], []
    region = sides.without_small_holes(region)
    base, surface = sides.find_sides(region, slide, lines, max_thickness_um)
    if min(len(base), len(surface)) < _MIN_COLUMNS:
        return [], []
    trees = scipy.spatial.KDTree(base), scipy.spatial.KDTree(surface)
    runs, unclear = [], []
    for line in _mid_lines(region, base, surface):
        middles, step_um = sides.evenly_along(line)
        down, up = (tree.data[tree.query(middles)[1]] - middles for tree in trees)
        below, above = np.hypot(*down.T), np.hypot(*up.T)
        inward = -up / above[:, None]
        # The nearest base is a papilla's tip; beside it, a column goes on into the rete ridge.
        depths = below[:, None] * np.linspace(1, 2, LEVELS // 2)
        deeper = sample(slide.compartments, middles[:, None] + depths[..., None] * inward[:, None])
        ends = np.argmax(deeper != Compartment.EPITHELIUM, axis=1)
        thickness = above + depths[np.arange(len(ends)), ends]
        tops = middles + up
        points = tops[:, None] + (1 - _HEIGHTS) * (thickness[:, None] * inward)[:, None]
        inside = sample(slide.compartments, points) == Compartment.EPITHELIUM
        clear = (
            (-(down * up).sum(axis=1) >= _MIN_STRAIGHTNESS * below * above)
            & (inside.mean(axis=1) >= _MIN_INSIDE)
            & (thickness >= _MIN_THICKNESS_UM)
            & (thickness <= max_thickness_um)
        )
        for (span,) in scipy.ndimage.find_objects(scipy.ndimage.label(clear)[0]):
            if span.stop - span.start < _MIN_COLUMNS:
                clear[span] = False
                continue
            shares = sample(slide.positive_share, points[span]) / 255
            heights = stained_heights(shares, inside[span], thickness[span])
            tenths = shares.reshape(len(shares), 10, -1).mean(axis=2)
            runs.append(Run(middles[span], step_um, thickness[span], heights, tenths))
        unclear.append(middles[~clear])
    return runs, unclear


def _mid_lines(region: Polygon, base: Points, surface: Points) -> list[LineString]:
    """Return the lines inside the region that are as far from the base as from the surface."""
    points = np.concatenate([base, surface])
    centre, span = points.mean(axis=0), np.ptp(np.reshape(region.bounds, (2, 2)), axis=0).max()
    # Far corners keep every edge between the two sides finite.
    corners = 4 * span * np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])
    diagram = scipy.spatial.Voronoi(np.concatenate([points - centre, corners]))
    first, second = np.sort(diagram.ridge_points).T
    between = (first < len(base)) & (second >= len(base)) & (second < len(points))
    edges = diagram.vertices[np.array(diagram.ridge_vertices)[between]] + centre
    inside = shapely.intersection(shapely.line_merge(shapely.multilinestrings(edges)), region)
    return list(shapely.get_parts(shapely.line_merge(inside)))
