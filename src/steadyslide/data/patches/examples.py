"""Patches of the stored tiles, at a network's scale and at any angle, with their labels."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray

from steadyslide.core.geometry import Box, Floats, Pixels
from steadyslide.data.labels.base import GAP, GLASS, OTHER, UNLABELLED, is_target
from steadyslide.data.patches.layout import Layout
from steadyslide.data.patches.sampling_weights import Probability
from steadyslide.data.tiles.shards import TileStore
from steadyslide.settings.sampling import Sampler
from steadyslide.settings.training import TrainSettings

Example = tuple[Pixels, Pixels]
Spot = NDArray[np.int64]  # x and y in a tile

_CACHE_BYTES = 2**28
_GAP_WEIGHT = 3


class Examples(ABC):
    def __init__(self, store: TileStore, layout: Layout, settings: TrainSettings) -> None:
        self.store, self.layout, self.settings = store, layout, settings
        index = store.index
        self.places = np.c_[store.shards, index.column, index.row, index.position]
        self.labels = index.label
        labelled = self.labels != UNLABELLED
        self.labelled = np.flatnonzero(labelled)
        self.from_unlabelled_slides = np.flatnonzero(~np.isin(store.shards, store.shards[labelled]))
        self._pixels = lru_cache(_CACHE_BYTES // (4 * store.size**2))(store.pixels)
        self._labels = lru_cache(_CACHE_BYTES // (4 * store.size**2))(store.labels)
        self._shares = np.eye(256, layout.targets + 1, dtype=np.float32)
        self._shares[[GLASS, GAP], OTHER] = 1, _GAP_WEIGHT

    @abstractmethod
    def whole(self, tile: int) -> Example:
        """Return as much of a tile as the network takes, from its middle."""

    @abstractmethod
    def sample(self, rng: Generator, tile: int, spot: Spot | None, degrees: float) -> Example:
        """Return a training patch about a spot in a tile, or about any."""

    @abstractmethod
    def pool(
        self, sampler: Sampler, rng: Generator, first_model: Probability | None
    ) -> Iterator[NDArray[Any]]:
        """Yield rows of tile, x, y, weight and class."""

    def stack(self, examples: list[Example]) -> tuple[Pixels, Floats]:
        """Return images, and for each output cell its share of each class, `other` first."""
        margin, labels = self.layout.margin, np.stack([labels for _, labels in examples])
        if margin:
            labels = labels[:, margin:-margin, margin:-margin]
        cell = min(self.layout.cell, labels.shape[1])
        corners = (labels[:, y::cell, x::cell] for y in range(cell) for x in range(cell))
        shares: Any = sum(self._shares.take(corner, axis=0) for corner in corners)
        return np.stack([pixels for pixels, _ in examples]), shares / np.float32(cell**2)


class WholeTiles(Examples):
    """Each patch lies in one tile, and has that tile's class."""

    def whole(self, tile: int) -> Example:
        return self._part(tile, [(self.store.size - self.layout.side) // 2] * 2, 0)

    def sample(self, rng: Generator, tile: int, spot: Spot | None, degrees: float) -> Example:
        slack = self.store.size - self.layout.side
        corner = rng.integers(slack + 1, size=2).tolist() if slack else [0, 0]
        return self._part(tile, corner, degrees)

    def pool(
        self, sampler: Sampler, rng: Generator, first_model: Probability | None
    ) -> Iterator[NDArray[Any]]:
        tiles, labels = self.labelled, self.labels[self.labelled]
        rows = np.c_[tiles, np.zeros((len(tiles), 2)), np.ones(len(tiles)), labels]
        wanted = {"target": is_target(labels), "other": labels == OTHER}
        yield rows[wanted.get(sampler.pool, slice(None))]

    def _part(self, tile: int, corner: list[int], degrees: float) -> Example:
        shard, _, _, position = self.places[tile].tolist()
        box = Box(corner[0], corner[1], self.layout.side, self.layout.side)
        patch = rotated(self._pixels(shard, position), box, degrees, cv2.INTER_LINEAR)
        return patch, np.full((1, 1), self.labels[tile], np.uint8)


def turned(image: Pixels, turn: int) -> Pixels:
    """Return one of an image's eight orientations."""
    image = np.asarray(cv2.transpose(image)) if turn >= 4 else image
    return np.asarray(cv2.flip(image, turn % 4 - 2)) if turn % 4 else image


def rotated(image: Pixels, box: Box, degrees: float, method: int) -> Pixels:
    """Return a box of the image, turned about its own centre."""
    if not degrees:
        return image[box.y : box.bottom, box.x : box.right]
    centre = box.x + (box.width - 1) / 2, box.y + (box.height - 1) / 2
    matrix = cv2.getRotationMatrix2D(centre, degrees, 1) - np.array([[0, 0, box.x], [0, 0, box.y]])
    return np.asarray(
        cv2.warpAffine(image, matrix, box[2:], flags=method, borderMode=cv2.BORDER_REFLECT)
    )
