"""Pixels of any grid, put together from a backend's tiles."""

import math
from functools import partial
from pathlib import Path

import numpy as np

from steadyslide.geometry import Box, Grid, Pixels
from steadyslide.slides.backends.base import WHITE, DamagedTileError, Layer, Source
from steadyslide.slides.resampling import NEAR_WHOLE, resample

MAX_SOURCE_SIDE = 4096


class Pyramid:
    def __init__(self, path: Path, source: Source) -> None:
        self._path = path
        self._layers = source.layers
        self._extent = source.layers[0].box
        self.damaged: set[Box] = set()

    def read(self, grid: Grid, box: Box) -> Pixels:
        finest = min(grid.scale_x, grid.scale_y) * (1 + NEAR_WHOLE)
        layer = max(
            (layer for layer in self._layers if layer.level.downsample <= finest),
            key=lambda layer: layer.level.downsample,
            default=self._layers[0],
        )
        step_x, step_y = (
            grid.scale_x / layer.level.downsample,
            grid.scale_y / layer.level.downsample,
        )
        side = max(int(MAX_SOURCE_SIDE / max(step_x, step_y, 1)), 1)
        pixels = np.full((box.height, box.width, 3), WHITE, np.uint8)
        inside = box.clipped(covering_grid(self._extent, grid.scale_x, grid.scale_y).box)
        for block in inside.blocks(side):
            pixels[block.within(box)] = resample(partial(self._fetch, layer), block, step_x, step_y)
        return pixels

    def _fetch(self, layer: Layer, box: Box) -> Pixels:
        x, y = min(max(box.x, 0), layer.box.width - 1), min(max(box.y, 0), layer.box.height - 1)
        inside = Box(x, y, max(box.right - x, 1), max(box.bottom - y, 1)).clipped(layer.box)
        pixels = np.empty((inside.height, inside.width, 3), np.uint8)
        for tile in layer.tiles(inside):
            part = tile.clipped(inside)
            try:
                pixels[part.within(inside)] = layer.decode(tile)[part.within(tile)]
            except DamagedTileError:
                pixels[part.within(inside)] = WHITE
        if inside == box:
            return pixels
        top, left = max(y - box.y, 0), max(x - box.x, 0)
        padding = (
            (top, max(box.height - top - inside.height, 0)),
            (left, max(box.width - left - inside.width, 0)),
            (0, 0),
        )
        return np.pad(pixels, padding, "edge")[: box.height, : box.width]


def covering_grid(extent: Box, scale_x: float, scale_y: float) -> Grid:
    """Return the smallest grid of that scale that spans level 0."""
    width, height = round(extent.width / scale_x, 6), round(extent.height / scale_y, 6)
    return Grid(max(math.ceil(width), 1), max(math.ceil(height), 1), scale_x, scale_y)
