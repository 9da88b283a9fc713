"""Polygons with holes from a mask, traced band by band."""

from collections.abc import Iterable
from itertools import chain
from typing import Any

import cv2
import numpy as np
import shapely
from contourpy import FillType, contour_generator
from numpy.typing import NDArray
from shapely import Polygon

from steadyslide.geometry import Grid, Mask

# In mask pixels. Two outlines are at least √½ apart, so moving each by less than half keeps them so.
TOLERANCE = 0.35


def trace_outlines(bands: Iterable[Mask], grid: Grid) -> list[Polygon]:
    """Return level-0 polygons that hold exactly the centres of the mask's pixels."""
    whole, cut = [], []
    blank = np.zeros((1, grid.width), bool)
    above, top = blank, -1
    for band in chain(bands, [blank]):
        # Neighbouring bands share a row, so that their pieces meet edge to edge.
        pieces = _trace(np.concatenate([above, band]), top)
        _, highest, _, lowest = shapely.bounds(pieces).T
        at_seam = (highest == top + 0.5) | (lowest == top + len(band) + 0.5)
        whole.append(pieces[~at_seam])
        cut.append(pieces[at_seam])
        above, top = band[-1:], top + len(band)
    joined = shapely.get_parts(shapely.coverage_union_all(np.concatenate(cut)))
    polygons = np.concatenate([*whole, joined[~shapely.is_empty(joined)]])
    polygons = shapely.simplify(shapely.normalize(polygons), TOLERANCE, preserve_topology=False)
    polygons = polygons[np.lexsort(shapely.bounds(polygons).T[[2, 3, 0, 1]])]
    return list(shapely.transform(polygons, lambda xy: xy * (grid.scale_x, grid.scale_y)))


def _trace(rows: Mask, top: int) -> NDArray[Any]:
    left, _, width, _ = cv2.boundingRect(rows.view(np.uint8))
    if not width:
        return np.empty(0, object)
    framed = np.pad(rows[:, left : left + width], ((0, 0), (1, 1)))
    contours = contour_generator(z=framed, fill_type=FillType.ChunkCombinedOffsetOffset)
    filled: Any = contours.filled(0.5, 2)
    (points,), (ring_starts,), (polygon_starts,) = filled
    points += (left - 0.5, top + 0.5)
    offsets = ring_starts.astype(np.int64), polygon_starts.astype(np.int64)
    return np.asarray(shapely.from_ragged_array(shapely.GeometryType.POLYGON, points, offsets))
