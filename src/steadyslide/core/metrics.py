"""Metrics from histograms of logits, so that a cohort of any size is scored in fixed memory.

A histogram has shape (..., 2, BINS): first what is not the target, then the target.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadyslide.core.geometry import Floats, Mask
from steadyslide.core.logits import sigmoid

Counts = NDArray[Any]
Values = NDArray[np.float64]

TITLES = {
    "auc": "AUC",
    "f1": "F1",
    "accuracy": "accuracy",
    "balanced_accuracy": "balanced accuracy",
    "precision": "precision",
    "sensitivity": "sensitivity",
    "object_f1": "object F1",
    "area_ratio": "predicted ÷ true area",
    "count_ratio": "predicted ÷ true count",
}

BINS = 1024
_LIMIT = 16
EDGES = np.linspace(-_LIMIT, _LIMIT, BINS + 1)
CENTRES = (EDGES[:-1] + EDGES[1:]) / 2
_RELIABILITY_BINS = 10
_PROBABILITY = sigmoid(CENTRES)
_TENTH = (_PROBABILITY * _RELIABILITY_BINS).astype(int)
_MAX_FACTOR = 1000  # stands for an amount of nothing


def histogram(logits: Floats, is_target: Mask) -> Counts:
    bins = np.clip((logits + _LIMIT) * (BINS / (2 * _LIMIT)), 0, BINS - 1).astype(np.intp)
    return np.bincount(bins + BINS * is_target, minlength=2 * BINS).reshape(2, BINS)


def ratio(part: Any, whole: Any) -> Values:
    """NaN where there is nothing to divide by."""
    with np.errstate(divide="ignore", invalid="ignore"):
        return np.asarray(np.true_divide(part, whole))


def called(counts: Counts) -> Counts:
    """Return how many of each class a threshold at each bin's lower edge calls the target."""
    return np.cumsum(counts[..., ::-1], axis=-1)[..., ::-1]


def auc(counts: Counts) -> Values:
    other, target = counts[..., 0, :].astype(float), counts[..., 1, :].astype(float)
    ranked_above = (target * (np.cumsum(other, -1) - other / 2)).sum(-1)
    return ratio(ranked_above, target.sum(-1) * other.sum(-1))


def f1(true_positive: Any, false_positive: Any, false_negative: Any) -> Values:
    return ratio(2 * true_positive, 2 * true_positive + false_positive + false_negative)


def class_layers(histograms: Counts) -> Counts:
    """Return the histograms that AUC is a mean over: each class against the rest.

    Beside several targets, `other` is a class only where it occurs.
    """
    has_other = histograms.shape[-3] == 1 or histograms[..., 0, 0, :].any()
    return histograms if has_other else histograms[..., 1:, :, :]


def macro_auc(histograms: Counts) -> Values:
    return np.asarray(auc(class_layers(histograms)).mean(-1))


def by_target(confusion: Counts) -> dict[str, Values]:
    """Return a value for each target class. Truth is by row, and `other` is first."""
    hits = np.diagonal(confusion, 0, -2, -1)[..., 1:]
    true, found = confusion.sum(-1)[..., 1:], confusion.sum(-2)[..., 1:]
    return {
        "f1": ratio(2 * hits, true + found),
        "precision": ratio(hits, np.maximum(found, true > 0)),
        "sensitivity": ratio(hits, true),
    }


def of_targets(confusion: Counts) -> dict[str, Values]:
    """Return means over all target classes; NaN if one has no value, as leaving it out inflates."""
    return {name: values.mean(-1) for name, values in by_target(confusion).items()}


def of_all_classes(confusion: Counts) -> dict[str, Values]:
    shares = ratio(confusion, confusion.sum(-1, keepdims=True))
    has_other = confusion.shape[-1] == 2 or confusion[..., 0, :].any()
    return {
        "accuracy": ratio(np.trace(confusion, 0, -2, -1), confusion.sum((-2, -1))),
        "balanced_accuracy": np.diagonal(shares, 0, -2, -1)[..., int(not has_other) :].mean(-1),
        "confusion": shares,
    }


def amount_factor(predicted: Counts, true: Counts) -> Values:
    """Return the largest factor, either way, by which an amount on the last axis is wrong."""
    factors = ratio(np.maximum(predicted, true), np.minimum(predicted, true))
    return np.asarray(np.minimum(np.where(predicted == true, 1, factors), _MAX_FACTOR).max(-1))


def pooled_classes(histograms: Counts) -> Counts:
    """Return the target's histogram; of several classes, the sum of each against the rest."""
    return np.asarray(histograms[..., int(histograms.shape[-3] > 1) :, :, :].sum(-3))


def precision_recall(by_seed: Counts) -> tuple[Values, Values]:
    """Return recall and precision at every threshold that finds anything."""
    counts = pooled_classes(by_seed).sum(0)
    false, true = called(counts)[:, 1:]
    found = false + true > 0
    return ratio(true, counts[1].sum())[found], ratio(true, true + false)[found]


def roc(counts: Counts) -> tuple[Values, Values]:
    """Return false and true positive rates, from (0, 0) to (1, 1)."""
    rates = ratio(called(counts), counts.sum(-1, keepdims=True))[:, ::-1]
    false_rate, true_rate = np.unique(np.pad(rates, ((0, 0), (1, 0))), axis=1)
    return false_rate, true_rate


def mean_roc(by_seed: Counts) -> tuple[Values, Values]:
    """Average over classes and seeds at each false positive rate: the area is their mean AUC."""
    layers = class_layers(by_seed).reshape(-1, 2, BINS)
    if not layers.sum(-1).all():
        return np.zeros(1), np.zeros(1)
    curves = [roc(counts) for counts in layers]
    steps = np.unique(np.concatenate([false_rate for false_rate, _ in curves]))
    # A curve can rise straight up, so each step has a lower and an upper end.
    lower = np.mean([np.interp(-steps, -x[::-1], y[::-1]) for x, y in curves], 0)
    upper = np.mean([np.interp(steps, x, y) for x, y in curves], 0)
    return steps.repeat(2), np.c_[lower, upper].ravel()


def reliability(counts: Counts) -> tuple[Values, Values]:
    """Return mean probability and share of target, for each tenth of probability."""
    total = np.bincount(_TENTH, counts.sum(0))
    used = total > 0
    predicted = np.bincount(_TENTH, counts.sum(0) * _PROBABILITY)[used] / total[used]
    observed = np.bincount(_TENTH, counts[1])[used] / total[used]
    return predicted, observed


def calibration_error(counts: Counts) -> Values:
    """Return the gap between predicted and observed target, summed over tenths, per cell."""
    gaps = (counts.sum(-2) * _PROBABILITY - counts[..., 1, :]) @ np.eye(_RELIABILITY_BINS)[_TENTH]
    return ratio(np.abs(gaps).sum(-1), counts.sum((-2, -1)))
