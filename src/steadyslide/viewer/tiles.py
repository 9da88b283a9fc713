"""A slide as square JPEG tiles. One pixel of level n spans 2ⁿ of the slide's own."""

import math
from collections.abc import Callable
from typing import NamedTuple

import cv2
import numpy as np
import simplejpeg

from steadyslide.core.cache import Cache
from steadyslide.core.geometry import Box, Grid, Pixels
from steadyslide.io.slides.slide import Slide
from steadyslide.viewer.library import Case, Library, UnknownError

SIDE = 512
FINEST_LEVEL = -4  # layers are drawn finer than the slide, so that their outlines stay thin

_QUALITY = 90
_THUMBNAIL_SIDE = 128
_CACHE_BYTES = 96 << 20
# A tile this much coarser than the file's nearest level is made from the four below it, so that a
# slide without a pyramid is decoded once, and not once for each level.
_FAR = 7


class Tile(NamedTuple):
    level: int
    column: int
    row: int

    def grid(self, slide: Slide) -> Grid:
        return Grid.spanning(slide.box, 2.0**self.level, 2.0**self.level)

    def box(self, slide: Slide) -> Box:
        return Box(self.column, self.row, 1, 1).refined(SIDE).clipped(self.grid(slide).box)

    def on(self, slide: Slide) -> tuple[Grid, Box]:
        if not FINEST_LEVEL <= self.level <= top_level(slide) or self.box(slide).is_empty:
            raise UnknownError(f"{slide.path} has no such tile.")
        return self.grid(slide), self.box(slide)


def top_level(slide: Slide) -> int:
    """Return the level at which the slide is one tile."""
    return max(math.ceil(math.log2(max(slide.width, slide.height) / SIDE)), 0)


class SlideTiles:
    def __init__(self, library: Library) -> None:
        self._library, self._cache = library, Cache[bytes](_CACHE_BYTES, len)

    def jpeg(self, case: Case, tile: Tile, frame: Case) -> bytes:
        """Return a tile of `frame`, as `case` shows it."""
        grid, box = tile.on(frame.slide)
        if frame.id != case.id:
            from steadyslide.data.alignment.warping import warp

            return _encoded(warp(self._library.alignment(frame, case), case.slide, grid, box)[0])
        stored = (level.downsample for level in case.slide.levels)
        nearest = max((scale for scale in stored if scale <= 1.02 * grid.scale_x), default=1)
        read: Callable[[], Pixels] = (
            (lambda: self._halved(case, tile))
            if grid.scale_x > _FAR * nearest
            else (lambda: case.slide.read(grid, box))
        )
        if grid.scale_x < 2 * nearest:  # as quick to read again
            return _encoded(read())
        return self._cache.get((case.id, tile), lambda: _encoded(read()))

    def thumbnail(self, case: Case) -> bytes:
        whole = self._decoded(case, Tile(top_level(case.slide), 0, 0))
        shrink = min(_THUMBNAIL_SIDE / max(whole.shape[:2]), 1)
        return _encoded(_resized(whole, *(math.ceil(shrink * n) for n in whole.shape[1::-1])))

    def _decoded(self, case: Case, tile: Tile) -> Pixels:
        return np.asarray(simplejpeg.decode_jpeg(self.jpeg(case, tile, case)))

    def _halved(self, case: Case, tile: Tile) -> Pixels:
        box = tile.box(case.slide)
        area = box.refined(2).clipped(tile._replace(level=tile.level - 1).grid(case.slide).box)
        pixels = np.empty((area.height, area.width, 3), np.uint8)
        for part in area.blocks(SIDE):
            below = Tile(tile.level - 1, part.x // SIDE, part.y // SIDE)
            pixels[part.within(area)] = self._decoded(case, below)
        return _resized(pixels, box.width, box.height)


def _resized(pixels: Pixels, width: int, height: int) -> Pixels:
    return np.asarray(cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA), np.uint8)


def _encoded(pixels: Pixels) -> bytes:
    return bytes(simplejpeg.encode_jpeg(np.ascontiguousarray(pixels), _QUALITY, fastdct=True))
