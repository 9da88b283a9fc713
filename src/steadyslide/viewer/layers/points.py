"""Points as discs, however many there are."""

import cv2
import numpy as np
from numpy.typing import NDArray

from steadyslide.core.geometry import Box, Grid, Points
from steadyslide.io.slides.slide import Slide
from steadyslide.viewer.layers.base import CODES

_RADIUS_UM = 6  # a ring lies around a small cell, and not on it
_LARGEST_RADIUS = 24  # on the screen


def disc_radius(slide: Slide) -> float:
    """In level-0 pixels; where those have no size, one stands for half a micrometre."""
    return _RADIUS_UM / (slide.mpp[0] if slide.mpp else 0.5)


class Discs:
    def __init__(self, rows: Points, radius: float) -> None:
        """Each row has x and y on level 0, and a class."""
        self._x, self._y, classes = rows[np.argsort(rows[:, 1]), :3].T.copy()
        self._classes, self._radius = classes.astype(np.int32), radius

    def window(self, grid: Grid, box: Box) -> NDArray[np.int32]:
        self.paint(codes := np.zeros((box.height, box.width), np.int32), grid, box)
        return codes

    def paint(self, codes: NDArray[np.int32], grid: Grid, box: Box) -> None:
        radius = min(round(self._radius / grid.scale_x), _LARGEST_RADIUS)
        near = box.expanded(radius)
        first, last = np.searchsorted(self._y, np.array([near.y, near.bottom]) * grid.scale_y)
        across = self._x[first:last] / grid.scale_x
        own = first + np.flatnonzero((across >= near.x) & (across < near.right))
        xy = np.floor(grid.from_level0(np.c_[self._x[own], self._y[own]])).astype(int) - box[:2]
        if not radius:
            inside = ((xy >= 0) & (xy < box[2:])).all(axis=1)
            codes[xy[inside, 1], xy[inside, 0]] = self._classes[own[inside]]
            return
        for centre, code in zip(
            xy.tolist(), (self._classes[own] + CODES * own).tolist(), strict=True
        ):
            cv2.circle(codes, centre, radius, (code,), cv2.FILLED)
