"""How far a model's result moves under mild changes of stain, focus and orientation."""

from collections.abc import Sequence
from typing import NamedTuple

import cv2
import numpy as np

from steadyslide.core.geometry import Pixels
from steadyslide.core.logits import any_target
from steadyslide.core.stains import restained
from steadyslide.models.base import Model

# Cells that count as agreeing, so that a speck, or one tile of a few, doesn't decide.
_ALLOWANCE_SHARE, _LEAST_ALLOWANCE = 0.002, 10


class Steadiness(NamedTuple):
    """Cells, summed over the distortions."""

    shared: int = 0
    clean: int = 0
    distorted: int = 0
    moved: int = 0  # the absolute changes in amount
    allowance: float = 0

    @property
    def dice(self) -> float:
        found = self.clean + self.distorted + self.allowance
        return (2 * self.shared + self.allowance) / found if found else 1


def measure_steadiness(model: Model, windows: Sequence[Pixels]) -> Steadiness:
    if not windows:
        return Steadiness()
    window = model.card.window
    spare = (len(windows[0]) - window.size) // window.align * window.align
    side = window.size + (0 if window.fixed or window.cell == window.size else spare)
    clean = [one[:side, :side] for one in windows]

    def classes(images: Sequence[Pixels]) -> Pixels:
        logits = model.logits(np.stack(images))
        found = any_target(logits) >= model.card.threshold_logit
        return np.asarray(found * (logits.argmax(-1) + 1), np.uint8)

    before = classes(clean)
    after = [
        classes([restained(one, 1.3, 0.75)[::-1, ::-1] for one in clean])[:, ::-1, ::-1],
        classes([restained(one, 0.75, 1.3) for one in clean]),
        classes([np.asarray(cv2.GaussianBlur(one, (0, 0), 0.7)) for one in clean]),
    ]
    amount, amounts = np.count_nonzero(before), [np.count_nonzero(one) for one in after]
    return Steadiness(
        shared=sum(int(np.count_nonzero((one == before) & (one > 0))) for one in after),
        clean=len(after) * int(amount),
        distorted=int(sum(amounts)),
        moved=int(sum(abs(one - amount) for one in amounts)),
        allowance=len(after) * max(_ALLOWANCE_SHARE * before.size, _LEAST_ALLOWANCE),
    )
