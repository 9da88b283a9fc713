"""An 8-bit map of a whole slide, kept in a temporary file once it is large."""

from collections.abc import Iterator
from tempfile import SpooledTemporaryFile
from threading import Lock
from weakref import finalize

import numpy as np

from steadyslide.core.geometry import Box, Grid, Pixels

_BYTES_IN_MEMORY = 32 * 2**20


class Raster:
    """Filled from the top, band by band; then read from any thread."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self._file = SpooledTemporaryFile(_BYTES_IN_MEMORY)  # noqa: SIM115
        self._lock = Lock()
        finalize(self, self._file.close)

    def append(self, band: Pixels) -> None:
        self._file.write(np.ascontiguousarray(band).data)

    def paste(self, place: Box, values: Pixels | int) -> None:
        """Take blocks row by row, from the left."""
        if place.x == 0:
            self._band = np.empty((place.height, self.grid.width), np.uint8)
        self._band[:, place.x : place.right] = values
        if place.right == self.grid.width:
            self.append(self._band)
            del self._band

    def bands(self, rows: int) -> Iterator[Pixels]:
        width = self.grid.width
        for y in range(0, self.grid.height, rows):
            yield self._read(y * width, rows * width).reshape(-1, width)

    def window(self, grid: Grid, box: Box) -> Pixels:
        """Return the value at the centre of each pixel of another grid; 0 outside the map."""
        own = self.grid
        columns, rows = map(np.floor, grid.centres(box, own))
        inside = (columns >= 0) & (columns < own.width)
        columns = columns[inside].astype(int)
        window = np.zeros((box.height, box.width), np.uint8)
        if len(columns):
            first, offsets = int(columns[0]), columns - columns[0]
            for line, row in zip(window, rows.astype(int).tolist(), strict=True):
                if 0 <= row < own.height:
                    line[inside] = self._read(row * own.width + first, offsets[-1] + 1)[offsets]
        return window

    def _read(self, start: int, count: int) -> Pixels:
        with self._lock:
            self._file.seek(start)
            return np.frombuffer(self._file.read(count), np.uint8)
