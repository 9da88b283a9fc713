"""What one slide adds to the metrics: a confusion matrix, and histograms of logits.

The first histogram is of any target against `other`. With several target classes, one follows
for each class against the rest.
"""

from collections import Counter
from typing import Any

import numpy as np

from steadyslide.core.geometry import Floats, Pixels
from steadyslide.core.logits import any_target, logit, probabilities
from steadyslide.core.metrics import BINS, histogram

Score = dict[str, Any]  # one row of a table of scores


def histogram_count(classes: int) -> int:
    return 1 if classes == 2 else classes


class Tally:
    def __init__(self, classes: int) -> None:
        self.histograms = np.zeros((histogram_count(classes), 2, BINS), np.int64)
        self.confusion = np.zeros((classes, classes), np.int64)  # truth by row
        self.totals: Counter[str] = Counter()

    def add(self, logits: Floats, truth: Pixels, called: Pixels) -> None:
        """Count cells, each with one logit for every target class."""
        self.histograms[0] += histogram(any_target(logits), truth > 0)
        if len(self.histograms) > 1:
            for number, column in enumerate(logit(probabilities(logits).clip(0, 1)).T, 1):
                self.histograms[number] += histogram(column, truth == number)
        self.confuse(truth, called)

    def confuse(self, truth: Any, called: Any) -> None:
        pairs = np.asarray(truth, np.intp) * len(self.confusion) + called
        self.confusion += np.bincount(pairs, minlength=self.confusion.size).reshape(
            self.confusion.shape
        )

    def score(self) -> Score:
        """Only bins in use are kept: a cohort of single patches fills one for each."""
        bins = np.flatnonzero(self.histograms)
        counts, confusion = self.histograms.flat[bins], self.confusion.ravel()
        return {"bins": bins, "counts": counts, "confusion": confusion, **self.totals}
