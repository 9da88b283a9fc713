"""Crops that span neighbouring tiles, with a label for each pixel."""

import math
from collections.abc import Iterator
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from steadyslide.core.geometry import Box
from steadyslide.core.morphology import mirrored
from steadyslide.data.labels.base import UNLABELLED
from steadyslide.data.patches.examples import Example, Examples, Spot, rotated
from steadyslide.data.patches.sampling_weights import Field, Probability, sampling_weights
from steadyslide.settings.sampling import Sampler

CONTEXT = 16  # pixels around a tile that its sampling weights depend on
_PIXELS_LOOKED_AT = 2**25  # in all, and for one slide an eighth of that
_PLACES = 200_000


class Crops(Examples):
    def whole(self, tile: int) -> Example:
        size, layout = self.store.size, self.layout
        shard, column, row, _ = self.places[tile].tolist()
        x, y = column * size + size // 2, row * size + size // 2
        return self.around(shard, x, y, layout.side_covering(size), layout.zoom)

    def sample(self, rng: Generator, tile: int, spot: Spot | None, degrees: float) -> Example:
        layout, size, jitter = self.layout, self.store.size, self.settings.scale_jitter
        zoom = layout.zoom * math.exp(rng.uniform(-jitter, jitter))
        labelled = round((layout.side - 2 * layout.margin) * zoom)
        if spot is None:
            spot = rng.integers(size, size=2)
        else:  # or the network would learn that what matters lies in the middle
            spot = spot + rng.integers(-(labelled // 4), labelled // 4 + 1, 2) * (not layout.margin)
        shard, column, row, _ = self.places[tile].tolist()
        corner = np.array([column, row]) * size + spot - labelled // 2
        corner = np.maximum(np.minimum(corner, self.extents[shard] - labelled), 0)
        x, y = (corner + labelled // 2).tolist()
        return self.around(shard, x, y, layout.side, zoom, degrees)

    def pool(
        self, sampler: Sampler, rng: Generator, first_model: Probability | None
    ) -> Iterator[NDArray[Any]]:
        store, tiles, white = self.store, self.labelled, self.settings.drop_white
        if sampler.pool in ("target", "edge"):
            tiles = tiles[store.index.target_px[tiles] > 0]
        most = max(_PIXELS_LOOKED_AT // store.size**2, 8)
        tiles = np.sort(rng.permutation(tiles)[:most])
        side, core = store.size + 2 * CONTEXT, np.s_[:, CONTEXT:-CONTEXT, CONTEXT:-CONTEXT]
        for all_own in np.split(tiles, np.flatnonzero(np.diff(store.shards[tiles])) + 1):
            if not len(own := rng.permutation(all_own)[: most // 8]):
                continue
            squares = [
                self.read(shard, Box(column, row, 1, 1).refined(store.size).expanded(CONTEXT))
                for shard, column, row, _ in self.places[own].tolist()
            ]
            field = Field(*map(np.concatenate, zip(*squares, strict=True)))
            weights: Any = sampling_weights(field, sampler, rng, first_model)
            if white:
                weights = weights * (field.grey <= 255 * white)
            weights = weights.reshape(-1, side, side)[core]
            totals = weights.cumsum(dtype=np.float64)
            if totals[-1]:
                count = _PLACES * len(all_own) // len(tiles)
                picks = totals.searchsorted((np.arange(count) + 0.5) * totals[-1] / count)
                square, y, x = at = np.unravel_index(picks, weights.shape)
                weight = np.full(count, totals[-1] / count * len(all_own) / len(own))
                yield np.c_[
                    own[square], x, y, weight, field.labels.reshape(-1, side, side)[core][at]
                ]

    def around(
        self, shard: int, x: int, y: int, side: int, zoom: float, degrees: float = 0
    ) -> Example:
        """Return `side` pixels, each `zoom` of the tiles' wide, about a place on the tile grid."""
        room = math.ceil(side * (math.sqrt(2) - 1) / 2) if degrees else 0
        wide = side + 2 * room
        source = round(wide * zoom)
        pixels, labels = self.read(shard, Box(x - source // 2, y - source // 2, source, source))
        method = cv2.INTER_AREA if self.layout.zoom > 1 else cv2.INTER_LINEAR
        pixels = np.asarray(cv2.resize(pixels, (wide, wide), interpolation=method))
        labels = np.asarray(cv2.resize(labels, (wide, wide), interpolation=cv2.INTER_NEAREST_EXACT))
        middle = Box(room, room, side, side)
        return (
            rotated(pixels, middle, degrees, cv2.INTER_LINEAR),
            rotated(labels, middle, degrees, cv2.INTER_NEAREST),
        )

    def read(self, shard: int, box: Box) -> Example:
        """Return a box across tiles. Beyond the slide, it is an unlabelled mirror image."""
        size = self.store.size
        inside = box.clipped(Box(0, 0, *self.extents[shard].tolist()))
        pixels = np.full((inside.height, inside.width, 3), 255, np.uint8)
        labels = np.full((box.height, box.width), UNLABELLED, np.uint8)
        if inside.is_empty:
            return np.full((*labels.shape, 3), 255, np.uint8), labels
        for cell in inside.coarsened(size).blocks(1):
            position = self._positions.get((shard, cell.x, cell.y))
            if position is not None:
                tile = cell.refined(size)
                part = tile.clipped(inside)
                pixels[part.within(inside)] = self._pixels(shard, position)[part.within(tile)]
                labels[part.within(box)] = self._labels(shard, position)[part.within(tile)]
        return mirrored(pixels, inside, box), labels

    @cached_property
    def extents(self) -> NDArray[np.int64]:
        """How far each slide's kept tiles reach, in x and y."""
        index, size = self.store.index, self.store.size
        extents = np.zeros((len(self.store.folders), 2), np.int64)
        ends = np.c_[index.column * size + index.width, index.row * size + index.height]
        np.maximum.at(extents, self.store.shards, ends)
        return extents

    @cached_property
    def _positions(self) -> dict[tuple[int, int, int], int]:
        return {(shard, x, y): position for shard, x, y, position in self.places.tolist()}
