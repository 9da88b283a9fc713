"""The features of a slide, window by window."""

import hashlib
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadyslide.core.cache import Cache
from steadyslide.core.geometry import Box, Floats, Grid, Pixels
from steadyslide.core.morphology import read_mirrored
from steadyslide.io.slides.slide import Slide
from steadyslide.models.card import Window
from steadyslide.models.encoders.encoder import SIDE, Encoder
from steadyslide.models.encoders.filters import filter_bank

Maps = Sequence[Floats]  # one window's (rows, columns, channels), from each encoder
Cells = NDArray[np.intp]  # rows of row and column

_MARGIN = 28
WINDOW = Window(
    size=SIDE, cell=4, align=SIDE - 2 * _MARGIN, halo=0, margin=_MARGIN, block=672, fixed=True
)
CORE = WINDOW.align // WINDOW.cell  # the side, in cells, of what a window predicts


def array_cache(max_bytes: int) -> Cache[Sequence[Any]]:
    return Cache(max_bytes, lambda arrays: sum(one.nbytes for one in arrays))


class Features:
    """The built-in features always take part: they see finer detail than an encoder's grid."""

    def __init__(self, encoder: Encoder | None, cache_bytes: int) -> None:
        self.encoders = [filter_bank(), *filter(None, [encoder])]
        self._cache = array_cache(cache_bytes)

    def compute(self, pixels: Pixels) -> Maps:
        return [encoder.features(pixels[None])[0] for encoder in self.encoders]

    def of(self, pixels: Pixels) -> Maps:
        """Cached by content, which stands for the slide and the place, and can't go stale."""
        return self._cache.get(hashlib.sha256(pixels.data).digest(), lambda: self.compute(pixels))


def read_window(slide: Slide, grid: Grid, row: int, column: int) -> Pixels:
    """Windows lie where `segment` lays them, so learning and prediction share their features."""
    box = Box(column, row, 1, 1).refined(WINDOW.align).expanded(WINDOW.margin)
    return np.ascontiguousarray(read_mirrored(partial(slide.read, grid), box, grid.box))


def features_at(maps: Maps, cells: Cells) -> Floats:
    """Return a row for each cell of a window's core, interpolated as the head's graph does."""
    parts = []
    for one in maps:
        place = ((cells + 0.5) * WINDOW.cell + WINDOW.margin) * len(one) / WINDOW.size - 0.5
        low = place.clip(0, len(one) - 2).astype(np.intp)
        (y, x), (down, right) = low.T, (place - low).clip(0, 1).T[..., None].astype(np.float32)
        top, bottom = (one[n, x] * (1 - right) + one[n, x + 1] * right for n in (y, y + 1))
        parts.append(top * (1 - down) + bottom * down)
    return np.hstack(parts)
