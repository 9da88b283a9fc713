"""A sampler's pool: the places that its patches are drawn from, each with a weight."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadyslide.core.errors import TrainingError
from steadyslide.data.patches.examples import Examples
from steadyslide.data.patches.sampling_weights import Probability
from steadyslide.settings.sampling import TILE_POOLS, Sampler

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
    seed: int

    def fill(self, sampler: Sampler, first_model: Probability | None = None) -> Places:
        parts = self.examples.pool(sampler, np.random.default_rng([self.seed, 3]), first_model)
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
