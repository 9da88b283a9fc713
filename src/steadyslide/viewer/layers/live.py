"""A model, run on the part of a slide that is on the screen. It gives what `segment` gives."""

import math
from functools import partial
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadyslide.core.cache import Cache
from steadyslide.core.geometry import Box, Grid, Pixels, Points
from steadyslide.io.slides.backends.base import tiles_under
from steadyslide.io.slides.slide import Slide
from steadyslide.viewer.layers.maps import Reading, resampled
from steadyslide.viewer.layers.points import Discs, disc_radius

if TYPE_CHECKING:
    from steadyslide.models.card import ModelCard
    from steadyslide.tasks.prediction import Predictor

_BLOCK_SIDE = 512  # in the model's pixels: small, so that the first part soon shows
_MOST_PER_PIXEL = 2  # of the model's pixels along one of the screen's, to the nearest power of two


class _Block(NamedTuple):
    probability: Pixels
    classes: Pixels
    records: Points


_blocks = Cache[_Block](128 << 20, lambda block: 1024 + sum(part.nbytes for part in block))


def coarsest_level(slide: Slide, card: "ModelCard") -> int:
    """Further out than this, a screenful would be a whole-slide job."""
    return round(math.log2(_MOST_PER_PIXEL * slide.grid(card.mpp).scale_x))


class LiveMaps:
    def __init__(self, predictor: "Predictor", key: object) -> None:
        """`key` stands for the slide and the model."""
        self._predictor, self._key, window = predictor, key, predictor.card.window
        self._side = max(_BLOCK_SIDE // window.align, 1) * window.align // window.cell
        self._is_smooth = predictor.task.map_cell(predictor.card) == window.cell

    def probability(self, grid: Grid, box: Box) -> Pixels:
        return self._window("probability", "values", grid, box)

    def classes(self, grid: Grid, box: Box) -> Pixels:
        return self._window("classes", "classes", grid, box)

    def points(self, grid: Grid, box: Box) -> NDArray[np.int32]:
        cells, radius = self._predictor.cells, disc_radius(self._predictor.slide)
        xs, ys = grid.centres(box, cells)
        span = Box(int(xs[0]), int(ys[0]), int(xs[-1] - xs[0]), int(ys[-1] - ys[0]))
        near = self._under(span.expanded(math.ceil(radius / cells.scale_x) + 2))
        rows = [np.empty((0, 3)), *(self._block(block).records[:, :3] for block in near)]
        return Discs(np.concatenate(rows), radius).window(grid, box)

    def _window(self, part: str, reading: Reading, grid: Grid, box: Box) -> Pixels:
        read, cells = partial(self._read, part), self._predictor.cells
        return resampled(read, cells, reading if self._is_smooth else "cells", grid, box)

    def _read(self, part: str, span: Box) -> Pixels:
        values = np.empty((span.height, span.width), np.uint8)
        for block in self._under(span):
            shared = block.clipped(span)
            values[shared.within(span)] = getattr(self._block(block), part)[shared.within(block)]
        return values

    def _under(self, span: Box) -> list[Box]:
        limits = self._predictor.cells.box
        return tiles_under(span.clipped(limits), (self._side, self._side), limits)

    def _block(self, block: Box) -> _Block:
        def predict() -> _Block:
            found = self._predictor.predict(block)
            records = self._predictor.task.records(self._predictor, found, found.tissue)
            return _Block(found.probability(), found.classes, records)

        return _blocks.get((self._key, block), predict)
