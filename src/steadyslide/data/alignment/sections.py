"""Serial sections: tissue that is stretched, stained otherwise, and alike only in its layout."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadyslide.core.transforms import Transform
from steadyslide.data.alignment.fitting import fit_affine, fit_field
from steadyslide.data.alignment.flow import follow_flow
from steadyslide.data.alignment.patches import PATCH, Matches, Pair
from steadyslide.data.alignment.starts import SEARCH_RESULTS, differ

MIN_LEAD = 0.032
# Each is the side of a square with the tissue's area, in pixels.
_COARSE_SIDE = 96
_JUDGED_SIDES = 68, 96, 136
_PATCH_SIDES = 96, 136, 192
_FLOW_SIDES = 136, 192, 272, 384, 544
_STRIDE = PATCH // 2
_TRIAL_STIFFNESS, _STIFFNESS, _FLOW_STIFFNESS = 1, 0.03, 0.15
_MIN_PATCHES = 24  # any speck matches any other
_MAX_PIXELS = 2**21


class Trial(NamedTuple):
    transform: Transform
    score: float


def choose_start(pair: Pair, starts: Sequence[Transform]) -> Trial:
    """Return the best of `rough_starts`, with its lead over the wrong ones of the search.

    Any two sections agree somewhat, and more so the smoother their outlines are. The wrong starts
    show how much these two do.
    """
    trials = [_try(pair, start) for start in starts]
    best, score = max(trials, key=lambda trial: trial.score)
    searched = trials[-SEARCH_RESULTS:]
    wrong = [one.score for one in searched if differ(one.transform, best, pair.overlap(best))]
    is_judged = wrong and len(_match(pair, best, _COARSE_SIDE)) >= _MIN_PATCHES
    return Trial(best, score - float(np.median(wrong)) if is_judged else 0)


def bend_by_patches(pair: Pair, transform: Transform) -> Transform:
    for side in _PATCH_SIDES:
        transform = _bend(pair, transform, side, _STIFFNESS * (side / _COARSE_SIDE) ** 2)
    return transform


def bend_by_flow(pair: Pair, transform: Transform) -> Transform:
    for side in _FLOW_SIDES:
        stiffness = _FLOW_STIFFNESS * (side / _COARSE_SIDE) ** 0.5
        transform = follow_flow(pair, transform, _scale(pair, transform, side), stiffness)
    return transform


def _try(pair: Pair, start: Transform) -> Trial:
    transform = fit_affine(start, _match(pair, start, _COARSE_SIDE))
    for _ in range(2):
        transform = _bend(pair, transform, _COARSE_SIDE, _TRIAL_STIFFNESS)

    def score(side: int) -> float:
        """The patches' mean prominence where the slides overlap wholly, and less for fewer."""
        prominences = _match(pair, transform, side).prominences()
        return float(prominences.sum() / np.sqrt(max(len(prominences), 1)) * _STRIDE / side)

    return Trial(transform, float(np.mean([score(side) for side in _JUDGED_SIDES])))


def _scale(pair: Pair, transform: Transform, side: int) -> float:
    smallest = float(np.sqrt(pair.overlap(transform).area / _MAX_PIXELS))
    return max(pair.scale_for(transform, side), smallest)


def _match(pair: Pair, transform: Transform, side: int) -> Matches:
    return pair.match(transform, _scale(pair, transform, side), _STRIDE)


def _bend(pair: Pair, transform: Transform, side: int, stiffness: float) -> Transform:
    matches = _match(pair, transform, side)
    spacing = _STRIDE * matches.grid.scale_x
    return fit_field(transform, matches, pair.overlap(transform), spacing, stiffness)
