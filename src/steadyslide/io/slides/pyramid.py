"""Pixels of any grid, resampled from the tiles of the nearest layer."""

import logging
import math
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from steadyslide.core.geometry import Box, Pixels
from steadyslide.io.slides.backends.base import DamagedTileError, Layer, assembled
from steadyslide.io.slides.resampling import NEAR_WHOLE, resample

log = logging.getLogger(__name__)

# Pixels of a layer that are held at once, and that are kept for the next, overlapping block.
MAX_SOURCE_SIDE = 4096
CACHE_PIXELS = 12_000_000


class Pyramid:
    def __init__(self, path: Path, layers: list[Layer]) -> None:
        by_scale = {layer.level.downsample: layer for layer in layers}
        self._stored = [by_scale[scale] for scale in sorted(by_scale)]
        self._caches = [
            lru_cache(CACHE_PIXELS // math.prod(layer.tile_size) + 1)(partial(self._decode, index))
            for index, layer in enumerate(self._stored)
        ]
        self._path = path
        self.damaged: set[Box] = set()

    def clear_caches(self) -> None:
        for cache in self._caches:
            cache.cache_clear()

    def read(self, scale_x: float, scale_y: float, box: Box) -> Pixels:
        """Return a box that is on the slide, from the coarsest layer that is fine enough."""
        limit = min(scale_x, scale_y) / (1 - NEAR_WHOLE)
        index = sum(layer.level.downsample <= limit for layer in self._stored[1:])
        return self._resample(index, scale_x, scale_y, box)

    def _resample(self, index: int, scale_x: float, scale_y: float, box: Box) -> Pixels:
        downsample = self._stored[index].level.downsample
        step_x, step_y = scale_x / downsample, scale_y / downsample
        side = math.ceil(MAX_SOURCE_SIDE / max(step_x, step_y, 1))
        read = partial(resample, partial(self._fetch, index), step_x=step_x, step_y=step_y)
        return read(box) if max(box[2:]) <= side else assembled(box, box.blocks(side), read)

    def _fetch(self, index: int, box: Box) -> Pixels:
        """Return a box of a layer; its edge pixels repeat, so that no glass is mixed into them."""
        layer = self._stored[index]._replace(decode=self._caches[index])
        x, y = min(box.x, layer.level.width - 1), min(box.y, layer.level.height - 1)
        outer = Box(x, y, max(box.right, 1) - x, max(box.bottom, 1) - y)
        inside = outer.clipped(layer.level.box)
        pixels = layer.read(inside)
        if inside == box:
            return pixels
        rows = inside.y - outer.y, outer.bottom - inside.bottom
        columns = inside.x - outer.x, outer.right - inside.right
        return np.pad(pixels, [rows, columns, (0, 0)], "edge")[box.within(outer)]

    def _decode(self, index: int, tile: Box) -> Pixels:
        """Rebuild a damaged tile from the next finer layer; one of level 0 is lost."""
        layer = self._stored[index]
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
