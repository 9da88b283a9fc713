"""Serial sections: tissue that is stretched, stained otherwise, and alike only in its layout."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from steadyslide.core.transforms import Transform
from steadyslide.data.alignment.fitting import Fit, fit_affine, fit_field
from steadyslide.data.alignment.patches import PATCH, Matches, Pair
from steadyslide.data.alignment.starts import SEARCH_RESULTS, differ

MIN_LEAD = 0.032
# Each is the side of a square with the tissue's area, in pixels.
_COARSE_SIDE = 96
_JUDGED_SIDES = 68, 96, 136
_FINER_SIDES = 96, 136, 192, 272, 384, 544, 768
_STRIDE = PATCH // 2
_TRIAL_STIFFNESS, _STIFFNESS = 1, 0.01
_MIN_SHARE = 0.25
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
    return Trial(best, score - float(np.median(wrong)) if wrong else 0)


def fit_sections(pair: Pair, start: Transform) -> Fit:
    """Bend from coarse to fine, until so few patches agree that they would only add noise."""
    fit = _bend(pair, start, _match(pair, start, _COARSE_SIDE), _STIFFNESS)
    for side in _FINER_SIDES:
        matches = _match(pair, fit.transform, side)
        if side > _COARSE_SIDE and matches.share() < _MIN_SHARE:
            break
        fit = _bend(pair, fit.transform, matches, _STIFFNESS * side / _COARSE_SIDE)
    return fit


def _try(pair: Pair, start: Transform) -> Trial:
    transform = fit_affine(start, _match(pair, start, _COARSE_SIDE))
    for _ in range(2):
        matches = _match(pair, transform, _COARSE_SIDE)
        transform = _bend(pair, transform, matches, _TRIAL_STIFFNESS).transform

    def score(side: int) -> float:
        """The patches' mean prominence where the slides overlap wholly, and less for fewer."""
        prominences = _match(pair, transform, side).prominences()
        return float(prominences.sum() / np.sqrt(max(len(prominences), 1)) * _STRIDE / side)

    return Trial(transform, float(np.mean([score(side) for side in _JUDGED_SIDES])))


def _match(pair: Pair, transform: Transform, side: int) -> Matches:
    smallest = float(np.sqrt(pair.overlap(transform).area / _MAX_PIXELS))
    return pair.match(transform, max(pair.scale_for(transform, side), smallest), _STRIDE)


def _bend(pair: Pair, old: Transform, matches: Matches, stiffness: float) -> Fit:
    spacing = _STRIDE * matches.grid.scale_x
    return Fit.of(old, fit_field(old, matches, pair.overlap(old), spacing, stiffness), matches)
