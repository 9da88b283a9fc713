"""The files of a stored result, read where the screen needs them."""

import csv
import math
from array import array
from collections.abc import Sequence
from contextlib import ExitStack
from functools import lru_cache
from pathlib import Path
from weakref import finalize

import numpy as np
from tifffile import TiffPage

from steadyslide.core.geometry import Box, Grid, Pixels, Points
from steadyslide.io.annotations.faults import naming_faults
from steadyslide.io.slides.backends.base import tiles_under
from steadyslide.io.slides.backends.tiff_image import TiffImage, open_tiff_file
from steadyslide.viewer.layers.maps import Reading, resampled
from steadyslide.viewer.results import Result

_CACHED_TILES = 32


class StoredMap:
    """One of the pyramids that `write_pyramid` makes."""

    def __init__(self, result: Result, name: str, reading: Reading) -> None:
        self._path, self._reading = result.folder / name, reading
        finalize(self, (resources := ExitStack()).close)
        with naming_faults(self._path):
            levels = open_tiff_file(self._path, resources).series[0].levels
            self._levels = [TiffImage(self._path, [_page(level.keyframe)]) for level in levels]
        scale = result.summary["map_scale"]
        self._grid = Grid(*self._levels[0].box[2:], scale["x"], scale["y"])
        self._tile = lru_cache(_CACHED_TILES)(_decoded)

    def window(self, grid: Grid, box: Box) -> Pixels:
        halvings = int(max(math.log2(grid.scale_x / self._grid.scale_x) + 0.01, 0))
        level = min(halvings, len(self._levels) - 1)
        image, own = self._levels[level], self._grid.coarsened(2**level)

        def read(span: Box) -> Pixels:
            values = np.empty((span.height, span.width), np.uint8)
            for tile in tiles_under(span, image.tile_size, image.box):
                part = tile.clipped(span)
                values[part.within(span)] = self._tile(image, tile)[part.within(tile)]
            # A lone target is stored as 255.
            return values if self._reading == "values" else np.where(values == 255, 1, values)

        with naming_faults(self._path):
            return resampled(read, own, self._reading, grid, box)


def _page(page: object) -> TiffPage:
    assert isinstance(page, TiffPage)
    return page


def _decoded(image: TiffImage, tile: Box) -> Pixels:
    return np.asarray(image.decode(image.fetch(tile))[..., 0], np.uint8)


def stored_points(path: Path, classes: Sequence[str]) -> Points:
    """Return x, y and the class of each row of objects.csv."""
    numbers, values = {name: number for number, name in enumerate(classes, 1)}, array("d")
    with naming_faults(path), path.open(encoding="utf-8-sig", newline="") as file:
        next(rows := csv.reader(file), None)
        for name, x, y, _ in rows:
            # A name that is like a formula has an apostrophe before it.
            values.extend([float(x), float(y), numbers.get(name) or numbers[name[1:]]])
    return np.array(values).reshape(-1, 3)
