"""Tiles of an image that can only be decoded in strips of its full width."""

import math
import threading
from contextlib import ExitStack
from tempfile import SpooledTemporaryFile

import numpy as np

from steadyslide.core.geometry import Box, Pixels
from steadyslide.io.slides.backends.base import TILE_SIZE, DamagedTileError, Layer, tiles_under

SPOOL_MEMORY_BYTES = 64 << 20
MIN_BAND_HEIGHT = 32


def spooled(strips: Layer, resources: ExitStack) -> Layer:
    """Decode each band of strips once and keep it, in a temporary file once there are many.

    Memory can't hold a large image, and decoding again for every block would take quadratic time.
    """
    file = resources.enter_context(SpooledTemporaryFile(SPOOL_MEMORY_BYTES))  # noqa: SIM115
    offsets, lock = dict[Box, int | None](), threading.Lock()
    width, height = strips.tile_size
    band_size = width, math.ceil(MIN_BAND_HEIGHT / height) * height

    def store(band: Box) -> int | None:
        """Append the band, one column of tiles after another."""
        try:
            pixels = strips.decode(band) if band.height <= height else strips.read(band)
        except DamagedTileError:
            return None
        offset = file.seek(0, 2)
        for x in range(0, width, TILE_SIZE[0]):
            file.write(pixels[:, x : x + TILE_SIZE[0]].tobytes())
        return offset

    def decode(tile: Box) -> Pixels:
        pixels = np.empty((tile.height, tile.width, 3), np.uint8)
        with lock:
            for band in tiles_under(tile, band_size, strips.level.box):
                if band not in offsets:
                    offsets[band] = store(band)
                if (offset := offsets[band]) is None:
                    raise DamagedTileError
                part = tile.clipped(band)
                file.seek(offset + 3 * (tile.x * band.height + (part.y - band.y) * tile.width))
                file.readinto(pixels[part.within(tile)].data.cast("B"))
        return pixels

    return Layer(strips.level, TILE_SIZE, decode)
