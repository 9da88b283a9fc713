"""Pixels of any grid, put together from a backend's tiles."""

import logging
import math
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from steadyslide.core.geometry import Box, Pixels
from steadyslide.io.slides.backends.base import DamagedTileError, Layer
from steadyslide.io.slides.resampling import NEAR_WHOLE, resample

log = logging.getLogger(__name__)

# Pixels of a layer that are held at once, and that are kept for the next, overlapping block.
MAX_SOURCE_SIDE = 4096
CACHE_PIXELS = 12_000_000


class Pyramid:
    def __init__(self, path: Path, layers: list[Layer]) -> None:
        by_scale = {layer.level.downsample: layer for layer in layers}
        self._layers = [by_scale[scale] for scale in sorted(by_scale)]
        self._tiles = [
            lru_cache(CACHE_PIXELS // (layer.tile_width * layer.tile_height) + 1)(
                partial(self._decode, index)
            )
            for index, layer in enumerate(self._layers)
        ]
        self._path = path
        self.damaged: set[Box] = set()

    def forget_tiles(self) -> None:
        for tiles in self._tiles:
            tiles.cache_clear()

    def read(self, scale_x: float, scale_y: float, box: Box) -> Pixels:
        """Return a box that is on the slide, from the coarsest layer that is fine enough."""
        limit = min(scale_x, scale_y) / (1 - NEAR_WHOLE)
        index = sum(layer.level.downsample <= limit for layer in self._layers[1:])
        return self._resample(index, scale_x, scale_y, box)

    def _resample(self, index: int, scale_x: float, scale_y: float, box: Box) -> Pixels:
        downsample = self._layers[index].level.downsample
        step_x, step_y = scale_x / downsample, scale_y / downsample
        side = math.ceil(MAX_SOURCE_SIDE / max(step_x, step_y, 1))
        read = partial(resample, partial(self._fetch, index), step_x=step_x, step_y=step_y)
        if max(box.width, box.height) <= side:
            return read(box)
        pixels = np.empty((box.height, box.width, 3), np.uint8)
        for block in box.blocks(side):
            pixels[block.within(box)] = read(block)
        return pixels

    def _fetch(self, index: int, box: Box) -> Pixels:
        """Return a box of a layer; its edge pixels repeat, so that no glass is mixed into them."""
        layer = self._layers[index]
        columns = np.arange(box.x, box.right).clip(0, layer.level.width - 1)
        rows = np.arange(box.y, box.bottom).clip(0, layer.level.height - 1)
        x, y = int(columns[0]), int(rows[0])
        inside = Box(x, y, int(columns[-1]) - x + 1, int(rows[-1]) - y + 1)
        pixels = np.empty((inside.height, inside.width, 3), np.uint8)
        for tile in layer.tiles(inside):
            part = tile.clipped(inside)
            pixels[part.within(inside)] = self._tiles[index](tile)[part.within(tile)]
        if pixels.shape[:2] == (box.height, box.width):
            return pixels
        padding = [
            (before := int(np.count_nonzero(at == at[0])) - 1, len(at) - before - length)
            for at, length in ((rows, inside.height), (columns, inside.width))
        ]
        return np.pad(pixels, [*padding, (0, 0)], "edge")

    def _decode(self, index: int, tile: Box) -> Pixels:
        """Mend a damaged tile from the next finer layer; only level 0 has nothing to mend from."""
        layer = self._layers[index]
        try:
            return layer.decode(tile)
        except DamagedTileError:
            if index > 0:
                scale = layer.level.downsample
                return self._resample(index - 1, scale, scale, tile)
        if not self.damaged:
            log.warning("%s is damaged: the parts that can't be decoded read as glass.", self._path)
        self.damaged.add(tile)
        return np.full((tile.height, tile.width, 3), 255, np.uint8)
