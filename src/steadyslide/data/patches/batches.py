"""Training batches from tile shards. Each is a function of the seed and its step alone."""

import math

import numpy as np
from numpy.typing import NDArray

from steadyslide.core.geometry import Floats, Pixels
from steadyslide.data.patches.examples import Example, Examples, Spot, turned
from steadyslide.data.patches.pools import Places

_TURNS = 8  # four rotations, each also mirrored
_MIRRORED = 3  # the turn that only mirrors


class Batches:
    """Draws from the samplers' pools, or passes over the labelled tiles, each in a new order."""

    def __init__(self, examples: Examples, seed: int, with_unlabelled: bool) -> None:
        self.pools: list[Places] = []  # one for each sampler
        self._examples = examples
        self._settings = settings = examples.settings
        self._seed = seed
        self._order: tuple[int, NDArray[np.int64]] | None = None
        self._tiles = examples.labelled
        self._turns = np.zeros(len(self._tiles), int)
        if settings.turns == "minority":
            labels = examples.labels[self._tiles]
            present, counts = np.unique(labels, return_counts=True)
            rare = self._tiles[labels == present[counts.argmin()]]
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
        size, samplers = self._settings.batch_size, self._settings.samplers
        if samplers:
            shares = np.cumsum([sampler.share for sampler in samplers])
            # Evenly spaced draws keep every batch as close to the shares as its size allows.
            chosen = shares.searchsorted((np.arange(size) + rng.random()) * shares[-1] / size)
            batch = []
            for number in chosen:
                tile, spot = self.pools[number].draw(rng)
                batch.append(self._example(rng, tile, spot, samplers[number].angles))
        else:
            picks = [self._pick(place) for place in range(step * size, (step + 1) * size)]
            batch = [self._example(rng, self._tiles[n], turn=self._turns[n]) for n in picks]
        extra = rng.choice(self._examples.from_unlabelled_slides, self._unlabelled)
        return self._examples.stack(batch + [self._example(rng, number) for number in extra])

    def _pick(self, place: int) -> int:
        sweep, offset = divmod(place, len(self._tiles))
        if self._order is None or self._order[0] != sweep:
            rng = np.random.default_rng([self._seed, 1, sweep])
            self._order = sweep, rng.permutation(len(self._tiles))
        return int(self._order[1][offset])

    def _example(
        self,
        rng: np.random.Generator,
        tile: int,
        spot: Spot | None = None,
        angles: list[float] | None = None,
        turn: int = 0,
    ) -> Example:
        """Return a patch about a spot in a tile, or about any."""
        examples, turns = self._examples, self._settings.turns
        degrees = rng.choice(angles) if angles else rng.uniform(0, 90) if turns == "any" else 0
        pixels, labels = examples.sample(rng, tile, spot, degrees)
        if angles:
            turn = _MIRRORED * int(rng.integers(2))
        elif turns != "minority":
            turn = int(rng.integers(_TURNS))
        return turned(pixels, turn), turned(labels, turn)
