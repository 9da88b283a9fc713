"""Area resampling in which a pixel depends on its position in the grid alone, never on the box."""

from collections.abc import Callable
from itertools import pairwise

import cv2
import numpy as np
from numpy.typing import NDArray

from steadyslide.core.geometry import Box, Pixels

Fetch = Callable[[Box], Pixels]

# A step this near a whole number is served by whole source pixels, which is faster and sharper.
NEAR_WHOLE = 0.02
# Interpolation weights are multiples of this, so that their arithmetic is exact on any code path.
SUBPIXELS = 32


def resample(fetch: Fetch, box: Box, step_x: float, step_y: float) -> Pixels:
    """Return `box` of a grid whose pixels span `step_x` × `step_y` pixels of the source."""
    if all(abs(step - max(round(step), 1)) <= NEAR_WHOLE for step in (step_x, step_y)):
        return _bin(fetch, box, step_x, step_y)
    bin_x, bin_y = max(int(step_x / 3), 1), max(int(step_y / 3), 1)
    return _interpolate(
        lambda part: _bin(fetch, part, bin_x, bin_y), box, step_x / bin_x, step_y / bin_y
    )


def _window_starts(first: int, count: int, step: float, window: int) -> NDArray[np.float64]:
    """Return where source windows of a given length start if centred on each output pixel."""
    return (np.arange(first, first + count) + 0.5) * step - window / 2


def _span(xs: NDArray[np.int64], ys: NDArray[np.int64], width: int, height: int) -> Box:
    return Box(int(xs[0]), int(ys[0]), int(xs[-1] - xs[0]) + width, int(ys[-1] - ys[0]) + height)


def _bin(fetch: Fetch, box: Box, step_x: float, step_y: float) -> Pixels:
    """Average whole pixels; a source row or column is skipped or shared where the grid drifts."""
    width, height = round(step_x), round(step_y)
    xs = np.rint(_window_starts(box.x, box.width, step_x, width)).astype(np.int64)
    ys = np.rint(_window_starts(box.y, box.height, step_y, height)).astype(np.int64)
    span = _span(xs, ys, width, height)
    source = fetch(span)
    if (span.width, span.height) == (box.width, box.height) and width == height == 1:
        return source
    pixels = np.empty((box.height, box.width, 3), np.uint8)
    column_runs = _runs(xs, width)
    for top, bottom in _runs(ys, height):
        for left, right in column_runs:
            part = _span(xs[left:right], ys[top:bottom], width, height).within(span)
            size = (right - left, bottom - top)
            pixels[top:bottom, left:right] = cv2.resize(
                source[part], size, interpolation=cv2.INTER_AREA
            )
    return pixels


def _runs(starts: NDArray[np.int64], window: int) -> list[tuple[int, int]]:
    breaks = np.flatnonzero(np.diff(starts) != window) + 1
    return list(pairwise([0, *breaks.tolist(), len(starts)]))


def _interpolate(fetch: Fetch, box: Box, step_x: float, step_y: float) -> Pixels:
    """Sample a sliding mean linearly, which is area averaging with the width rounded."""
    width, height = max(round(step_x), 1), max(round(step_y), 1)
    xs = np.rint(_window_starts(box.x, box.width, step_x, width) * SUBPIXELS).astype(np.int64)
    ys = np.rint(_window_starts(box.y, box.height, step_y, height) * SUBPIXELS).astype(np.int64)
    span = _span(xs // SUBPIXELS, ys // SUBPIXELS, width + 1, height + 1)
    source = fetch(span)
    means = cv2.blur(source, (width, height), anchor=(0, 0)) if width * height > 1 else source
    columns, rows = np.meshgrid(
        (xs / SUBPIXELS - span.x).astype(np.float32), (ys / SUBPIXELS - span.y).astype(np.float32)
    )
    return np.asarray(cv2.remap(means, columns, rows, cv2.INTER_LINEAR), np.uint8)
