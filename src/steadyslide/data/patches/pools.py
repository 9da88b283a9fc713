"""A sampler's pool: the places that its patches are drawn from, each with a weight."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadyslide.core.errors import TrainingError
from steadyslide.core.geometry import Box
from steadyslide.data.labels.base import OTHER, is_target
from steadyslide.data.patches.examples import Examples
from steadyslide.data.patches.sampling_weights import Field, Probability, merit
from steadyslide.settings.sampling import TILE_POOLS, Sampler

CONTEXT = 16  # pixels around a tile that its pool is judged with
_PIXELS_LOOKED_AT = 2**25  # in all, and for one slide an eighth of that
_PLACES = 200_000

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Places:
    rows: NDArray[Any]  # a tile's number, x and y in it, and the running total of weights

    def draw(self, rng: np.random.Generator) -> tuple[int, NDArray[np.int64]]:
        tile, *spot, _ = self.rows[self.rows[:, 3].searchsorted(rng.random() * self.rows[-1, 3])]
        return int(tile), np.array(spot, np.int64)


@dataclass(frozen=True)
class PoolFiller:
    examples: Examples
    slide_weights: Sequence[float]
    drop_white: float | None
    seed: int

    def fill(self, sampler: Sampler, first_model: Probability | None = None) -> Places:
        is_tiles = self.examples.layout.task == "tiles"
        parts = (
            [self._whole_tiles(sampler)] if is_tiles else list(self._spots(sampler, first_model))
        )
        rows = np.concatenate([np.empty((0, 5)), *parts])
        if not len(rows) and first_model:  # it makes no mistakes
            return self.fill(sampler)
        if not len(rows) and sampler.pool not in TILE_POOLS:
            log.warning("The pool %s is empty, so `other` stands in for it.", sampler.pool)
            return self.fill(Sampler(pool="other"))
        if not len(rows):
            raise TrainingError(
                f"The training slides hold nothing for the pool {sampler.pool}. "
                "Take it out of train.samplers in params.yaml."
            )
        slides = self.examples.store.shards[rows[:, 0].astype(int)]
        weights, classes = rows[:, 3] * np.take(self.slide_weights, slides), rows[:, 4].astype(int)
        if sampler.pool == "target":  # each target class as often as the others
            weights /= np.bincount(classes, weights)[classes]
        # Column by column, so that looking a weight up copies nothing.
        return Places(np.asfortranarray(np.c_[rows[:, :3], weights.cumsum()]))

    def _whole_tiles(self, sampler: Sampler) -> NDArray[Any]:
        tiles = self.examples.labelled
        labels = self.examples.labels[tiles]
        rows = np.c_[tiles, np.zeros((len(tiles), 2)), np.ones(len(tiles)), labels]
        wanted = {"target": is_target(labels), "other": labels == OTHER}
        return np.asarray(rows[wanted.get(sampler.pool, slice(None))])

    def _spots(self, sampler: Sampler, first_model: Probability | None) -> Iterator[NDArray[Any]]:
        """Yield for each slide rows of tile, x, y, weight and class."""
        examples, rng = self.examples, np.random.default_rng([self.seed, 3])
        store, tiles = examples.store, examples.labelled
        if sampler.pool in ("target", "edge"):
            tiles = tiles[store.index.target_px[tiles] > 0]
        most = max(_PIXELS_LOOKED_AT // store.size**2, 8)
        tiles = np.sort(rng.permutation(tiles)[:most])
        side, core = store.size + 2 * CONTEXT, np.s_[:, CONTEXT:-CONTEXT, CONTEXT:-CONTEXT]
        for all_own in np.split(tiles, np.flatnonzero(np.diff(store.shards[tiles])) + 1):
            if not len(own := rng.permutation(all_own)[: most // 8]):
                continue
            squares = [
                examples.read(shard, Box(column, row, 1, 1).refined(store.size).expanded(CONTEXT))
                for shard, column, row, _ in examples.places[own].tolist()
            ]
            field = Field(*map(np.concatenate, zip(*squares, strict=True)))
            merits: Any = merit(field, sampler, rng, first_model)
            if self.drop_white:
                merits = merits * (field.grey <= 255 * self.drop_white)
            merits = merits.reshape(-1, side, side)[core]
            totals = merits.cumsum(dtype=np.float64)
            if totals[-1]:
                count = _PLACES * len(all_own) // len(tiles)
                picks = totals.searchsorted((np.arange(count) + 0.5) * totals[-1] / count)
                square, y, x = at = np.unravel_index(picks, merits.shape)
                weight = np.full(count, totals[-1] / count * len(all_own) / len(own))
                yield np.c_[
                    own[square], x, y, weight, field.labels.reshape(-1, side, side)[core][at]
                ]
