"""One class for a whole image, from its tiles."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadyslide.core.geometry import Box, Mask
from steadyslide.core.logits import probabilities
from steadyslide.inference.predict import Prediction, Predictor
from steadyslide.settings.evaluation import PostProcessing

# Sums over tiles, by class; the first row is of whole tiles, the second of those on the edge.
Ballots = NDArray[np.float64]


@dataclass(frozen=True)
class Vote:
    shares: NDArray[np.float64]  # by class
    tiles: int

    @classmethod
    def of(cls, ballots: Ballots) -> "Vote | None":
        """Tiles on the edge are part glass, so they vote only where there are no others."""
        counted = next((row for row in ballots if row.any()), None)
        return None if counted is None else cls(counted / counted.sum(), round(counted.sum()))

    @property
    def winner(self) -> int:
        return int(self.shares.argmax())

    @property
    def lead(self) -> float:
        second, first = np.sort(self.shares)[-2:]
        return float(first - second)

    def is_close(self, settings: PostProcessing) -> bool:
        return self.lead < settings.close_vote


def cast_ballots(predictor: Predictor, block: Box, result: Prediction, voters: Mask) -> Ballots:
    card, grid = predictor.bundle.card, predictor.grid
    is_whole = np.zeros(voters.shape, bool)
    whole = Box(0, 0, grid.width // card.window.size, grid.height // card.window.size)
    is_whole[whole.clipped(block).within(block)] = True
    ballots: Any = np.eye(len(card.classes))[result.classes]
    if card.post_processing.vote == "mean":
        ballots[..., 1:] = probabilities(result.logits)
        ballots[..., 0] = (1 - ballots[..., 1:].sum(-1)).clip(0)
    return np.array([ballots[voters & part].sum(0) for part in (is_whole, ~is_whole)])
