"""The features of a slide, window by window."""

import hashlib
from collections.abc import Sequence
from functools import partial

import numpy as np
from numpy.typing import NDArray

from steadyslide.core.geometry import Box, Floats, Grid, Pixels
from steadyslide.core.morphology import read_mirrored
from steadyslide.io.slides.slide import Slide
from steadyslide.models.card import Window
from steadyslide.models.encoders.encoder import Encoder
from steadyslide.models.encoders.filters import CELL, filter_bank
from steadyslide.teaching.cache import ArrayCache

Maps = Sequence[Floats]  # one window's (rows, columns, channels), from each encoder


class Features:
    """Windows lie where `segment` lays them, so learning and prediction share their features."""

    def __init__(self, encoder: Encoder | None, cache_bytes: int) -> None:
        self.encoders = [filter_bank(), *filter(None, [encoder])]
        self.window = Window(size=224, cell=CELL, align=168, halo=0, margin=28, fixed=True)
        self._cache = ArrayCache(cache_bytes)

    def read(self, slide: Slide, grid: Grid, column: int, row: int) -> Pixels:
        box = Box(column, row, 1, 1).refined(self.window.align).expanded(self.window.margin)
        return np.ascontiguousarray(read_mirrored(partial(slide.read, grid), box, grid.box))

    def compute(self, pixels: Pixels) -> Maps:
        return [encoder.features(pixels[None])[0] for encoder in self.encoders]

    def of(self, pixels: Pixels) -> Maps:
        """Cached by content, which stands for the slide and the place, and can't go stale."""
        return self._cache.get(hashlib.sha256(pixels.data).digest(), lambda: self.compute(pixels))

    def at(self, maps: Maps, cells: NDArray[np.intp]) -> Floats:
        """Return a row for each (row, column) of a window's core, interpolated as the head does."""
        window, parts = self.window, []
        for one in maps:
            place = ((cells + 0.5) * window.cell + window.margin) * len(one) / window.size - 0.5
            low = place.clip(0, len(one) - 2).astype(np.intp)
            (y, x), (down, right) = low.T, (place - low).clip(0, 1).T[..., None].astype(np.float32)
            top, bottom = (one[n, x] * (1 - right) + one[n, x + 1] * right for n in (y, y + 1))
            parts.append(top * (1 - down) + bottom * down)
        return np.hstack(parts)
