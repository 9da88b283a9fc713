"""Metrics of a table of scores, with 95% intervals by bootstrap over patients.

Slides of all folds are pooled. A table may hold several seeds; its metrics are then their mean,
and the bootstrap draws seeds as well as patients.
"""

import math
import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.sparse import csr_array

from steadyslide.core import metrics
from steadyslide.core.metrics import BINS, Counts, Values
from steadyslide.evaluation.tally import histogram_count

Metrics = dict[str, Any]

MIN_PATIENTS = 5  # with fewer, a bootstrap interval is far too narrow
_RESAMPLES = 1000
_OBJECTS = ["matched", "found", "true"]


@dataclass(frozen=True)
class Estimate:
    value: Any
    resampled: Values | None  # estimates from the same patients use the same draws

    def __sub__(self, other: "Estimate") -> "Estimate":
        if self.resampled is None or other.resampled is None:
            return Estimate(self.value - other.value, None)
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    def named(self, name: str) -> Metrics:
        low = high = self.value * np.nan
        if self.resampled is not None:
            with warnings.catch_warnings(action="ignore"):  # of a score that no draw has
                low, high = np.nanpercentile(self.resampled, [2.5, 97.5], axis=0)
        return {name: number(self.value), f"{name}_low": number(low), f"{name}_high": number(high)}


def number(value: Any) -> Any:
    """Return a value, or nested lists of them, for JSON, which has no NaN."""
    if np.ndim(value):
        return [number(one) for one in value]
    return round(float(value), 6) if np.isfinite(value) else None


def confusions(scores: pd.DataFrame) -> Counts:
    classes = math.isqrt(len(scores.confusion.iloc[0]))
    return np.stack(list(scores.confusion)).reshape(-1, classes, classes)


def histograms(scores: pd.DataFrame, weights: Values | None = None, groups: Any = None) -> Counts:
    """Return the slides' summed histograms, once for each row of weights on groups of slides.

    Without weights, there is one plain sum.
    """
    size = histogram_count(math.isqrt(len(scores.confusion.iloc[0]))) * 2 * BINS
    if weights is None:
        weights, groups = np.ones((1, 1)), np.zeros(len(scores), int)
    places = np.repeat(groups, list(map(len, scores.bins))), np.concatenate(list(scores.bins))
    by_group = csr_array((np.concatenate(list(scores.counts)), places), (weights.shape[1], size))
    return np.asarray(weights @ by_group).reshape(len(weights), -1, 2, BINS)


def estimate(scores: pd.DataFrame) -> dict[str, Estimate]:
    """Return the metrics that suit what was scored, over the pooled slides of one domain."""
    patients = pd.factorize(scores.patient, sort=True)[0]
    count = int(patients.max()) + 1
    rng = np.random.default_rng(0)
    resamples = _RESAMPLES if count >= MIN_PATIENTS else 0
    weights = np.vstack([np.ones(count), rng.multinomial(count, [1 / count] * count, resamples)])
    per_seed = [
        _weighted(scores.iloc[rows], patients[rows], weights)
        for rows in scores.groupby("seed").indices.values()
    ]
    seeds = len(per_seed)
    shares = np.vstack([np.ones(seeds), rng.multinomial(seeds, [1 / seeds] * seeds, resamples)])
    means = {
        name: np.einsum("ds,sd...->d...", shares / seeds, np.array([one[name] for one in per_seed]))
        for name in per_seed[0]
    }
    return {
        name: Estimate(mean[0], mean[1:] if resamples else None) for name, mean in means.items()
    }


def _weighted(scores: pd.DataFrame, patients: Any, weights: Values) -> dict[str, Values]:
    """Return each metric for each row of weights on the patients."""

    def pooled(by_slide: Counts) -> Values:
        by_patient = np.zeros((weights.shape[1], *by_slide.shape[1:]))
        np.add.at(by_patient, patients, by_slide)
        return np.tensordot(weights, by_patient, 1)

    confusion, unit = pooled(confusions(scores)), scores.unit.iloc[0]
    found = {"auc": np.full(len(weights), np.nan)} | metrics.of_targets(confusion)
    predicted, true = confusion.sum(1)[:, 1:], confusion.sum(2)[:, 1:]
    amount = metrics.ratio(predicted.sum(1), true.sum(1))
    found["amount_factor"] = metrics.amount_factor(predicted, true)
    if unit == "points":
        return found | {"count_ratio": amount}
    counts = histograms(scores, weights, patients)
    found |= metrics.of_all_classes(confusion)
    found["auc"] = metrics.macro_auc(counts[..., counts[0].any((0, 1))])
    if unit != "images":
        found["area_ratio"] = amount
    if "matched" in scores and scores.matched.notna().all():
        matched, called, objects = pooled(scores[_OBJECTS].to_numpy()).T
        found["object_f1"] = metrics.ratio(2 * matched, called + objects)
        found["count_ratio"] = metrics.ratio(called, objects)
        found["amount_factor"] = metrics.amount_factor(
            np.c_[predicted, called], np.c_[true, objects]
        )
    return found
