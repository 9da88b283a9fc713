"""Anything of MOVING, resampled onto a grid of FIXED."""

from collections.abc import Callable
from functools import partial
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from steadyslide.core.geometry import Box, Grid, Mask, Pixels, Points
from steadyslide.core.transforms import Transform
from steadyslide.data.alignment.record import Alignment
from steadyslide.io.slides.resampling import NEAR_WHOLE, SUBPIXELS
from steadyslide.io.slides.slide import Slide

Window = Callable[[Grid, Box], NDArray[Any]]

_BLOCK = 512
_CUBIC_REACH = 2


def warp(
    alignment: Alignment, source: Slide | Window, grid: Grid, box: Box, on: Grid | None = None
) -> tuple[NDArray[Any], Mask]:
    """Return what MOVING shows at a box of a grid of FIXED, and which pixels lie inside MOVING.

    A slide gives sRGB, and white outside. A map's `window` gives its nearest value, and 0 outside:
    exactly if `on` is the map's own grid, and otherwise to a quarter of a pixel of `grid`.
    A pixel is the same whichever box it is asked for in.
    """
    return warp_by(alignment.transform, alignment.moving_bounds, source, grid, box, on)


def warp_by(
    transform: Transform,
    bounds: Box,
    source: Slide | Window,
    grid: Grid,
    box: Box,
    on: Grid | None = None,
) -> tuple[NDArray[Any], Mask]:
    scale = np.hypot(*(transform.matrix[:2, :2] * grid.scale).T)  # of a pixel, on MOVING
    sample: Callable[[Points, Points], NDArray[Any]]
    if isinstance(source, Slide):
        on = _binned_grid(source, scale)
        sample = partial(_averaged, source, on, np.maximum(np.rint(scale / on.scale), 1))
        values = np.full((box.height, box.width, 3), 255, np.uint8)
    else:
        on = on or Grid.spanning(Box(0, 0, bounds.right, bounds.bottom), *(scale / 2).tolist())
        sample = partial(_nearest, source, on)
        values = np.zeros((box.height, box.width), source(on, Box(0, 0, 1, 1)).dtype)
    inside = np.zeros((box.height, box.width), bool)
    # However fine the source's grid is, a block takes a bounded part of it.
    side = int(np.clip(2 * _BLOCK * min(on.scale / scale), 1, _BLOCK))
    for block in box.blocks(side):
        x, y = transform.on_raster(*grid.centres(block), on.scale)
        here = inside[block.within(box)] = lies_in(bounds, x, y, on.scale)
        if here.any():
            part = sample(x, y)
            target = values[block.within(box)]
            if here.all():
                target[:] = part
            else:
                target[here] = part[here]
    return values, inside


def lies_in(box: Box, x: Points, y: Points, unit: tuple[float, float] = (1, 1)) -> Mask:
    across = (x >= box.x / unit[0]) & (x < box.right / unit[0])
    return across & (y >= box.y / unit[1]) & (y < box.bottom / unit[1])


def _binned_grid(slide: Slide, scale: Points) -> Grid:
    """Return whole pixels of the level that a direct read takes, so as to interpolate only once."""
    limit = scale.min() / (1 - NEAR_WHOLE)
    level = max((one.downsample for one in slide.levels if one.downsample <= limit), default=1)
    return Grid.spanning(slide.box, *(level * np.maximum(scale // (3 * level), 1)).tolist())


def _span(grid: Grid, x: Points, y: Points, margin: int) -> Box:
    left, top, right, bottom = (int(np.floor(at)) for at in (x.min(), y.min(), x.max(), y.max()))
    return Box(left, top, right - left + 1, bottom - top + 1).expanded(margin).clipped(grid.box)


def _averaged(slide: Slide, grid: Grid, window: Points, x: Points, y: Points) -> Pixels:
    """Return the mean over a window of the grid's pixels around each place, as a direct read is."""
    size = window.astype(int).tolist()
    span = _span(grid, x, y, _CUBIC_REACH + max(size) // 2 + 1)
    means = slide.read(grid, span)
    if max(size) > 1:
        means = np.asarray(cv2.blur(means, size, borderType=cv2.BORDER_REPLICATE), np.uint8)
    # An even window has its middle at a pixel's corner.
    starts = span[:2] + window % 2 / 2
    # Rounded before the span's corner is taken off, so that the box makes no difference.
    columns, rows = (
        (np.rint(at * SUBPIXELS) - start * SUBPIXELS).astype(np.float32) / SUBPIXELS
        for at, start in zip((x, y), starts, strict=True)
    )
    return np.asarray(cv2.remap(means, columns, rows, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE))


def _nearest(window: Window, grid: Grid, x: Points, y: Points) -> NDArray[Any]:
    span = _span(grid, x, y, 0)
    if span.is_empty:  # a map may end short of its slide
        span = Box(0, 0, 1, 1)
    places = (y.astype(np.intp) - span.y) * span.width + (x.astype(np.intp) - span.x)
    return window(grid, span).take(places, mode="clip")
