"""Bytes of a file and decoded bands of an image, for several threads at once."""

import threading
from collections.abc import Callable
from contextlib import ExitStack
from pathlib import Path
from tempfile import SpooledTemporaryFile

import numpy as np

from steadyslide.core.geometry import Box, Pixels
from steadyslide.io.slides.backends.base import DamagedTileError, Layer, Level

SPOOL_MEMORY_BYTES = 64 << 20
TILE_WIDTH, TILE_HEIGHT = 1024, 256


class SharedFile:
    def __init__(self, path: Path, resources: ExitStack) -> None:
        self.path = path
        self.size = path.stat().st_size
        self._file = resources.enter_context(path.open("rb", buffering=0))
        self._lock = threading.Lock()

    def read(self, offset: int, count: int) -> bytes:
        if offset < 0 or count < 0 or offset + count > self.size:
            raise DamagedTileError("its data lie beyond the end of the file")
        with self._lock:
            self._file.seek(offset)
            return self._file.read(count)


class Spool:
    """Serves tiles of an image that can only be decoded in bands of its full width.

    Each band is decoded once and kept, in a temporary file once there are many: memory can't hold
    a large image, and decoding a band again for every block would take quadratic time.
    """

    def __init__(
        self, level: Level, band_height: int, decode: Callable[[Box], Pixels], resources: ExitStack
    ) -> None:
        self.layer = Layer(level, TILE_WIDTH, TILE_HEIGHT, self._tile)
        self._bands = Layer(level, level.width, band_height, decode)
        self._file = resources.enter_context(SpooledTemporaryFile(SPOOL_MEMORY_BYTES))  # noqa: SIM115
        self._offsets: dict[Box, int | None] = {}
        self._lock = threading.Lock()

    def _tile(self, tile: Box) -> Pixels:
        pixels = np.empty((tile.height, tile.width, 3), np.uint8)
        with self._lock:
            for band in self._bands.tiles(tile):
                if band not in self._offsets:
                    self._offsets[band] = self._store(band)
                if (offset := self._offsets[band]) is None:
                    raise DamagedTileError
                part = tile.clipped(band)
                self._file.seek(
                    offset + 3 * (tile.x * band.height + (part.y - band.y) * tile.width)
                )
                self._file.readinto(pixels[part.within(tile)].data.cast("B"))
        return pixels

    def _store(self, band: Box) -> int | None:
        """Append the band, one column of tiles after another."""
        try:
            pixels = self._bands.decode(band)
        except DamagedTileError:
            return None
        offset = self._file.seek(0, 2)
        for x in range(0, band.width, TILE_WIDTH):
            self._file.write(pixels[:, x : x + TILE_WIDTH].tobytes())
        return offset
