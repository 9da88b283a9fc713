"""A map's values on the screen's grid."""

from collections.abc import Callable
from typing import Literal

import cv2
import numpy as np

from steadyslide.core.geometry import Box, Grid, Pixels

Reading = Literal["values", "classes", "cells"]


def resampled(
    read: Callable[[Box], Pixels], own: Grid, reading: Reading, grid: Grid, box: Box
) -> Pixels:
    """Enlarged classes get the smooth edges that traced outlines have; cells stay square."""
    xs, ys = grid.centres(box, own)
    x, y = int(xs[0]) - 1, int(ys[0]) - 1
    span = Box(x, y, int(xs[-1]) + 2 - x, int(ys[-1]) + 2 - y).clipped(own.box)
    if span.is_empty:
        return np.zeros((box.height, box.width), np.uint8)
    values, step_x, step_y = read(span), grid.scale_x / own.scale_x, grid.scale_y / own.scale_y
    if reading == "cells" or min(step_x, step_y) >= 1:
        rows, columns = (ys - span.y).astype(int), (xs - span.x).astype(int)
        return values.take(rows, 0, mode="clip").take(columns, 1, mode="clip")
    matrix = np.array([[step_x, 0, xs[0] - span.x - 0.5], [0, step_y, ys[0] - span.y - 0.5]])

    def enlarged(image: Pixels) -> Pixels:
        flags = cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP
        return np.asarray(cv2.warpAffine(image, matrix, box[2:], None, flags, cv2.BORDER_REPLICATE))

    if reading == "values":
        return enlarged(values)
    classes = np.zeros((box.height, box.width), np.uint8)
    for number in np.flatnonzero(np.bincount(values.ravel())[1:]) + 1:
        classes[enlarged((values == number) * np.uint8(255)) > 128] = number
    return classes
