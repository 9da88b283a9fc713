"""A picture on which a wrong alignment shows."""

from collections.abc import Sequence

import cv2
import numpy as np

from steadyslide.core.drawing import draw_shapes
from steadyslide.core.geometry import Box, Grid, Mask, Pixels
from steadyslide.core.transforms import IDENTITY, square_around
from steadyslide.data.alignment.patches import Pair
from steadyslide.data.alignment.record import Alignment
from steadyslide.data.alignment.registration import overview_matches
from steadyslide.data.alignment.views import View
from steadyslide.io.annotations.shapes import Shape

_SIDE, _CAPTION, _GAP = 800, 36, 12
_CLOSE_UP_ZOOM, _SQUARE = 4, 100
_MISS_COLOUR = (230, 120, 0)
_MIN_CONTRAST = 30
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def draw_alignment(
    fixed: View,
    moving: View,
    alignment: Alignment,
    shapes: Sequence[Shape],
    carried: Sequence[Shape],
) -> Pixels:
    """Return each slide with its shapes, one laid over the other, and a close-up of that."""
    pair, transform = Pair(fixed.in_grey(), moving.in_grey()), alignment.transform
    matches = overview_matches(pair, transform)
    grid, box = _fitted(fixed, pair.overlap(transform))
    green, magenta = (
        _levelled(*view.show(to_view, grid, box))
        for view, to_view in ((pair.fixed, IDENTITY), (pair.moving, transform))
    )
    overlay = np.dstack([green, magenta, green])
    misses = grid.from_level0(matches.points[~matches.agreeing()]) - box[:2]
    for x, y in misses.astype(int).tolist():
        cv2.drawMarker(overlay, (x, y), _MISS_COLOUR, cv2.MARKER_TILTED_CROSS, 9, 2)

    # The middle of the overlap may be glass.
    places = matches.points if len(matches) else np.zeros((1, 2))
    centre = places[np.hypot(*(places - places.mean(axis=0)).T).argmin()]
    fine = fixed.grid(pair.native_scale(transform))
    if not alignment.same_glass or max(fine.covering(fixed.region)[2:]) < _SIDE:
        fine = fixed.grid(grid.scale_x / _CLOSE_UP_ZOOM)
    near = square_around(fine.from_level0(centre), _SIDE // 2)
    near = near._replace(y=near.y + (_SIDE - box.height) // 2, height=box.height)
    is_moving = (np.indices((near.height, near.width)) // _SQUARE).sum(axis=0)[..., None] % 2
    close_up = np.where(
        is_moving, moving.show(transform, fine, near)[0], fixed.show(IDENTITY, fine, near)[0]
    )
    top = {"FIXED": _with_shapes(fixed, shapes), "MOVING": _with_shapes(moving, carried)}
    bottom = {
        "FIXED in green, MOVING in magenta. Crosses: no match here": overlay,
        "Close-up: squares of FIXED and MOVING in turn": close_up,
    }
    return np.vstack([_row(top), _row(bottom)])


def _fitted(view: View, region: Box) -> tuple[Grid, Box]:
    """Return a region on the grid where it fills a panel."""
    grid = view.grid(max(view.grid(1).covering(region)[2:]) / (_SIDE - 2))
    return grid, grid.covering(region)


def _levelled(grey: Pixels, inside: Mask) -> Pixels:
    """Stretch the tissue from black to white, so that neither stain outweighs the other."""
    darkest, lightest = np.quantile(grey[inside], (0.002, 0.9))
    levels = 255 * (grey - darkest) / max(lightest - darkest, _MIN_CONTRAST)
    return np.where(inside, levels.clip(0, 255), 255).astype(np.uint8)


def _with_shapes(view: View, shapes: Sequence[Shape]) -> Pixels:
    grid, box = _fitted(view, view.region)
    picture = view.show(IDENTITY, grid, box)[0]
    draw_shapes(picture, grid, box, [shape.geometry for shape in shapes])
    return picture


def _row(panels: dict[str, Pixels]) -> Pixels:
    height = _CAPTION + max(map(len, panels.values())) + _GAP
    row = np.full((height, len(panels) * (_SIDE + _GAP) + _GAP, 3), 255, np.uint8)
    for number, (caption, panel) in enumerate(panels.items()):
        left = _GAP + number * (_SIDE + _GAP)
        row[_CAPTION : _CAPTION + len(panel), left : left + panel.shape[1]] = panel
        cv2.putText(row, caption, (left, _CAPTION - 10), _FONT, 0.6, (0, 0, 0), 1, cv2.LINE_AA)
    return row
