"""Training batches from tile shards. Each is a function of the seed and its step alone."""

import math
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from steadyslide.annotations.truth import OTHER, TARGET, UNLABELLED
from steadyslide.geometry import Box, Floats, Pixels
from steadyslide.settings.data import Task
from steadyslide.settings.training import TrainSettings
from steadyslide.tiles.labels import GLASS
from steadyslide.tiles.shards import TileStore
from steadyslide.training.networks import PIXEL_STRIDE

Example = tuple[Pixels, Pixels]
_TURNS = 8  # four rotations, each also mirrored

_SHARES = np.zeros((256, 2), np.uint8)
_SHARES[TARGET, 0] = _SHARES[OTHER, 1] = _SHARES[GLASS, 1] = 255


class Examples:
    """The tiles of a store with their labels, whole or as crops that span neighbouring tiles."""

    def __init__(self, store: TileStore, task: Task) -> None:
        self.store = store
        self.task = task
        index = store.index
        self._places = index[["shard", "column", "row", "position"]].to_numpy()
        self.labels = index.label.to_numpy()
        labelled = self.labels != UNLABELLED
        self.labelled = np.flatnonzero(labelled)
        self.from_unlabelled_slides = np.flatnonzero(~index.shard.isin(index.shard[labelled]))

    def whole(self, number: int) -> Example:
        shard, _, _, position = self._places[number]
        pixels = self.store.pixels(shard, position)
        if self.task == "tiles":
            return pixels, np.full((1, 1), self.labels[number], np.uint8)
        return pixels, self.store.labels(shard, position)

    def crop(self, number: int, rng: np.random.Generator, scale_jitter: float) -> Example:
        """Return a tile-sized crop whose centre lies anywhere in this tile."""
        size = self.store.size
        shard, column, row, _ = self._places[number].tolist()
        side = round(size * math.exp(rng.uniform(-scale_jitter, scale_jitter)))
        corner = np.array([column, row]) * size + rng.integers(size, size=2) - side // 2
        x, y = np.maximum(np.minimum(corner, self._extents[shard] - side), 0).tolist()
        crop = Box(x, y, side, side)
        pixels = np.full((side, side, 3), 255, np.uint8)
        labels = np.full((side, side), UNLABELLED, np.uint8)
        for cell in crop.coarsened(size).blocks(1):
            position = self._positions.get((shard, cell.x, cell.y))
            if position is not None:
                tile = cell.refined(size)
                part = tile.clipped(crop)
                pixels[part.within(crop)] = self.store.pixels(shard, position)[part.within(tile)]
                labels[part.within(crop)] = self.store.labels(shard, position)[part.within(tile)]
        return (
            np.asarray(cv2.resize(pixels, (size, size), interpolation=cv2.INTER_LINEAR)),
            np.asarray(cv2.resize(labels, (size, size), interpolation=cv2.INTER_NEAREST_EXACT)),
        )

    @cached_property
    def _positions(self) -> dict[tuple[int, int, int], int]:
        return {(shard, x, y): position for shard, x, y, position in self._places.tolist()}

    @cached_property
    def _extents(self) -> dict[Any, NDArray[np.int64]]:
        index, size = self.store.index, self.store.size
        ends = index.assign(x=index.column * size + index.width, y=index.row * size + index.height)
        furthest = ends.groupby("shard")[["x", "y"]].max()
        return dict(zip(furthest.index, furthest.to_numpy(), strict=True))


def stack(examples: list[Example]) -> tuple[Pixels, Floats]:
    """Return images, and for each output cell its shares of target and of other."""
    labels = np.concatenate([labels for _, labels in examples])
    shares: Any = _SHARES.take(labels, axis=0)
    if labels.shape[1] > 1:
        factor = 1 / PIXEL_STRIDE
        shares = cv2.resize(shares, None, fx=factor, fy=factor, interpolation=cv2.INTER_AREA)
    side = shares.shape[1]
    images = np.stack([pixels for pixels, _ in examples])
    return images, shares.reshape(-1, side, side, 2) * np.float32(1 / 255)


def turned(image: Pixels, turn: int) -> Pixels:
    """Return one of an image's eight orientations."""
    image = np.asarray(cv2.transpose(image)) if turn >= 4 else image
    return np.asarray(cv2.flip(image, turn % 4 - 2)) if turn % 4 else image


class Batches:
    """Passes over the labelled tiles of all slides, each pass in a new order."""

    def __init__(
        self, examples: Examples, settings: TrainSettings, seed: int, with_unlabelled: bool
    ) -> None:
        self._examples = examples
        self._settings = settings
        self._seed = seed
        self._order: tuple[int, NDArray[np.int64]] | None = None
        self._tiles = examples.labelled
        self._turns = np.zeros(len(self._tiles), int)
        if settings.turns == "minority":
            labels = examples.labels[self._tiles]
            rare = self._tiles[labels == np.bincount(labels, minlength=2).argmin()]
            self._tiles = np.concatenate([self._tiles, np.tile(rare, _TURNS - 1)])
            self._turns = np.concatenate([self._turns, np.repeat(np.arange(1, _TURNS), len(rare))])
        has_unlabelled = with_unlabelled and len(examples.from_unlabelled_slides) > 0
        self._unlabelled = round(settings.batch_size * settings.unlabelled_share * has_unlabelled)

    @property
    def steps_per_epoch(self) -> int:
        one_pass = math.ceil(len(self._tiles) / self._settings.batch_size)
        return self._settings.steps_per_epoch or one_pass

    def at(self, step: int) -> tuple[Pixels, Floats]:
        rng = np.random.default_rng([self._seed, 0, step])
        size = self._settings.batch_size
        picks = [self._pick(place) for place in range(step * size, (step + 1) * size)]
        batch = [self._example(self._tiles[pick], self._turns[pick], rng) for pick in picks]
        extra = rng.choice(self._examples.from_unlabelled_slides, self._unlabelled)
        return stack(batch + [self._example(number, 0, rng) for number in extra])

    def _pick(self, place: int) -> int:
        sweep, offset = divmod(place, len(self._tiles))
        if self._order is None or self._order[0] != sweep:
            rng = np.random.default_rng([self._seed, 1, sweep])
            self._order = sweep, rng.permutation(len(self._tiles))
        return int(self._order[1][offset])

    def _example(self, number: int, turn: int, rng: np.random.Generator) -> Example:
        if self._examples.task == "pixels":
            pixels, labels = self._examples.crop(number, rng, self._settings.scale_jitter)
        else:
            pixels, labels = self._examples.whole(number)
        if self._settings.turns == "random":
            turn = int(rng.integers(_TURNS))
        return turned(pixels, turn), turned(labels, turn)
