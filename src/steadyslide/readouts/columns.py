"""Columns from the base to the surface along the epithelium's mid-line, and their staining."""

from dataclasses import dataclass

import numpy as np
import shapely
from numpy.typing import NDArray
from scipy.ndimage import find_objects, label, median_filter, uniform_filter1d
from scipy.spatial import KDTree, Voronoi
from shapely import LineString, Polygon

from steadyslide.core.geometry import Mask, Points
from steadyslide.readouts.chart import Chart
from steadyslide.readouts.compartments import Compartment
from steadyslide.readouts.sides import (
    GLASS_REACH_UM,
    evenly_along,
    find_sides,
    without_small_holes,
)
from steadyslide.settings.readouts import P16Settings

Values = NDArray[np.float64]

_LEVELS = 100
_HEIGHTS = (np.arange(_LEVELS)[:, None] + 0.5) / _LEVELS
_MIN_STRAIGHTNESS = 0.5  # the cosine of the bend between a column's halves
_MIN_INSIDE = 0.7
_MIN_THICKNESS_UM = 20
_ONE_CELL_UM = 20  # a gap this small never ends the staining, however thin the epithelium
_MIN_COLUMNS = 5
_BLOCK_COLUMNS = 7  # heights are medians over this many, so that lone cells don't count


@dataclass(frozen=True)
class Run:
    """Neighbouring columns that can all be measured."""

    middles: Points
    step_um: float
    thickness_um: Values
    stained_height: Values
    dab_by_tenth: Values  # of each column, the positive share in each tenth of its height


def measure_columns(
    piece: Polygon, chart: Chart, settings: P16Settings
) -> tuple[list[Run], list[Points]]:
    """Return the runs of a piece, and the points of its mid-line that can't be measured."""
    if Compartment.GLASS not in chart.compartments_around(piece, GLASS_REACH_UM):
        return [], []
    piece = without_small_holes(piece)
    base, surface = find_sides(piece, chart, settings.max_thickness_um)
    if min(len(base), len(surface)) < _MIN_COLUMNS:
        return [], []
    trees = KDTree(base), KDTree(surface)
    runs, unclear = [], []
    for line in _mid_lines(piece, base, surface):
        middles, step_um = evenly_along(line)
        down, up = (tree.data[tree.query(middles)[1]] - middles for tree in trees)
        below, above = np.hypot(*down.T), np.hypot(*up.T)
        inward = -up / above[:, None]
        # The nearest base is a papilla's tip; beside it, a column goes on into the rete ridge.
        depths = below[:, None] * np.linspace(1, 2, _LEVELS // 2)
        deeper = chart.compartments_at(middles[:, None] + depths[..., None] * inward[:, None])
        ends = np.argmax(deeper != Compartment.EPITHELIUM, axis=1)
        thickness = above + depths[np.arange(len(ends)), ends]
        tops = middles + up
        points = tops[:, None] + (1 - _HEIGHTS) * (thickness[:, None] * inward)[:, None]
        inside = chart.compartments_at(points) == Compartment.EPITHELIUM
        clear = (
            (-(down * up).sum(axis=1) >= _MIN_STRAIGHTNESS * below * above)
            & (inside.mean(axis=1) >= _MIN_INSIDE)
            & (thickness >= _MIN_THICKNESS_UM)
            & (thickness <= settings.max_thickness_um)
        )
        for (span,) in find_objects(label(clear)[0]):
            if span.stop - span.start < _MIN_COLUMNS:
                clear[span] = False
                continue
            shares = chart.dab_at(points[span]) / 255
            heights = _stained_heights(shares, inside[span], thickness[span], settings)
            tenths = shares.reshape(len(shares), 10, -1).mean(axis=2)
            runs.append(Run(middles[span], step_um, thickness[span], heights, tenths))
        unclear.append(middles[~clear])
    return runs, unclear


def _mid_lines(piece: Polygon, base: Points, surface: Points) -> list[LineString]:
    """Return the lines inside the piece that are as far from the base as from the surface."""
    points = np.concatenate([base, surface])
    centre, span = points.mean(axis=0), np.ptp(np.reshape(piece.bounds, (2, 2)), axis=0).max()
    # Far corners keep every edge between the two sides finite.
    corners = 4 * span * np.array([(-1, -1), (-1, 1), (1, -1), (1, 1)])
    diagram = Voronoi(np.concatenate([points - centre, corners]))
    first, second = np.sort(diagram.ridge_points).T
    between = (first < len(base)) & (second >= len(base)) & (second < len(points))
    edges = diagram.vertices[np.array(diagram.ridge_vertices)[between]] + centre
    inside = shapely.intersection(shapely.line_merge(shapely.multilinestrings(edges)), piece)
    return list(shapely.get_parts(shapely.line_merge(inside)))


def _stained_heights(
    shares: Values, inside: Mask, thickness_um: Values, settings: P16Settings
) -> Values:
    """Return the height that best parts stained from unstained, below the first wide gap."""
    votes = uniform_filter1d(np.where(inside, shares - 0.5, 0), 3, axis=0, mode="nearest")
    levels = np.arange(1, _LEVELS + 1)
    last_stained = np.maximum.accumulate(np.where(votes >= -1e-9, levels, 0), axis=1)
    allowed = np.maximum(settings.max_gap, _ONE_CELL_UM / thickness_um)[:, None] * _LEVELS
    votes[np.logical_or.accumulate(levels - last_stained > allowed, axis=1)] = -1
    heights = np.pad(votes.cumsum(axis=1), ((0, 0), (1, 0))).round(6).argmax(axis=1) / _LEVELS
    heights[heights * thickness_um < settings.min_stained_um] = 0
    return np.asarray(median_filter(heights, _BLOCK_COLUMNS, mode="mirror"))
