"""Calibration and threshold, from the validation set's histogram of raw logits."""

import numpy as np

from steadyslide.core.errors import CheckError
from steadyslide.core.logits import sigmoid
from steadyslide.core.metrics import CENTRES, EDGES, Counts, called, f1, ratio
from steadyslide.models.card import Calibration
from steadyslide.settings.evaluation import EvaluateSettings

_MIN_SLOPE = 0.05
_MAX_SLOPE = 4.0
_PROBABILITY_LIMIT = 1e-6


def fit_calibration(counts: Counts) -> Calibration:
    from sklearn.linear_model import LogisticRegression

    # The lowest bin also holds target that was lost as glass, which is no fault of the network's.
    weights = counts[:, 1:]
    if not weights.sum(1).all():
        return Calibration()
    fitted = LogisticRegression(tol=1e-8).fit(
        np.tile(CENTRES[1:], 2)[:, None], np.repeat([0, 1], weights.shape[1]), weights.ravel()
    )
    slope, intercept = float(fitted.coef_[0, 0]), float(fitted.intercept_[0])
    if slope < _MIN_SLOPE:
        return Calibration()  # no better than chance: there is nothing to calibrate
    # Classes that validation separates fully would drive the slope up without limit.
    shrink = min(_MAX_SLOPE / slope, 1)
    return Calibration(slope=slope * shrink, intercept=intercept * shrink)


def choose_threshold(counts: Counts, calibration: Calibration, settings: EvaluateSettings) -> float:
    """Return the calibrated probability from which a cell is the target."""
    false_positive, true_positive = called(counts)
    other, target = counts.sum(1)
    sensitivity = ratio(true_positive, target)
    if settings.threshold == "sensitivity":
        best = np.flatnonzero(sensitivity >= settings.sensitivity)[-1]
        if best == 0:
            raise CheckError(
                f"No threshold reaches a sensitivity of {settings.sensitivity:g}: "
                f"{1 - sensitivity[1]:.1%} of validation's target was missed by tissue detection. "
                "Lower evaluate.sensitivity in params.yaml, or mend those outlines."
            )
    else:
        score = {
            "f1": f1(true_positive, false_positive, target - true_positive),
            "youden": sensitivity - ratio(false_positive, other),
        }[settings.threshold]
        score[0] = -np.inf  # no threshold brings back what lies in the lowest bin
        ties = np.flatnonzero(score == score.max())
        best = ties[len(ties) // 2]
        near = np.flatnonzero((score >= score.max() - settings.tolerance) & (score < score.max()))
        best = max([best, *near])
    probability = sigmoid(calibration.slope * EDGES[best] + calibration.intercept)
    return float(np.clip(probability, _PROBABILITY_LIMIT, 1 - _PROBABILITY_LIMIT))
