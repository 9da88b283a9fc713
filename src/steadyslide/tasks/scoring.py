"""What one slide adds to the metrics, and the metrics of many slides' sums."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from steadyslide.core import metrics
from steadyslide.core.geometry import Box, Floats, Mask, Pixels
from steadyslide.core.logits import any_target, logit, probabilities
from steadyslide.core.metrics import BINS, Counts, Values, histogram, ratio
from steadyslide.data.labels.base import UNLABELLED, Labels, is_target
from steadyslide.settings.data import TileSettings
from steadyslide.tasks.prediction import Prediction, Predictor


def histogram_count(classes: int) -> int:
    return 1 if classes == 2 else classes


class Tally:
    """A confusion matrix, histograms of logits, and named totals.

    The first histogram is of any target against `other`. With several target classes, one
    follows for each class against the rest.
    """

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
        counts = np.bincount(pairs, minlength=self.confusion.size)
        self.confusion += counts.reshape(self.confusion.shape)


@dataclass
class Accumulator:
    """Is shown each block of a slide, and scores it cell by cell."""

    predictor: Predictor
    truth: Labels
    tile: TileSettings
    match_um: float
    in_detail: bool  # or as quickly as the threshold and the simulated domains allow

    def __post_init__(self) -> None:
        self.tally = Tally(len(self.predictor.card.classes))

    def labels(self, block: Box) -> Pixels:
        return self.truth.window(self.predictor.cells, block)

    def scored(self, prediction: Prediction, labels: Pixels) -> Mask:
        # `segment` would miss target that tissue detection missed, so it counts.
        return np.asarray(prediction.tissue & (labels != UNLABELLED) | is_target(labels))

    def add(self, prediction: Prediction, labels: Pixels) -> None:
        scored = self.scored(prediction, labels)
        logits = prediction.logits[scored]
        logits[~prediction.tissue[scored]] = -np.inf
        self.tally.add(logits, labels[scored], prediction.classes[scored])

    def finish(self) -> Tally:
        return self.tally


@dataclass(frozen=True)
class Pooled:
    """Sums over slides. The first axis runs over weightings of their patients."""

    confusion: Counts
    histograms: Callable[[], Counts]
    total: Callable[[str], Values | None]  # None unless every slide has it

    @property
    def predicted(self) -> Counts:
        return np.asarray(self.confusion.sum(1)[:, 1:])

    @property
    def true(self) -> Counts:
        return np.asarray(self.confusion.sum(2)[:, 1:])

    @property
    def amount_ratio(self) -> Values:
        return ratio(self.predicted.sum(1), self.true.sum(1))

    def of_targets(self) -> dict[str, Values]:
        return metrics.of_targets(self.confusion) | {
            "auc": np.full(len(self.confusion), np.nan),
            "amount_factor": metrics.amount_factor(self.predicted, self.true),
        }

    def of_all_classes(self) -> dict[str, Values]:
        """These need true negatives."""
        counts, cells = self.histograms(), self.confusion.sum((1, 2))[:, None]
        return metrics.of_all_classes(self.confusion) | {
            "auc": metrics.macro_auc(counts[..., counts.any((0, 1, 2))]),
            "specificity": ratio(self.confusion[:, 0, 0], self.confusion[:, 0].sum(1)),
            "calibration_error": metrics.calibration_error(metrics.pooled_classes(counts)),
            "f1_all_target": metrics.f1(self.true, cells - self.true, 0).mean(1),
        }


class Curve(NamedTuple):
    x_label: str
    y_label: str
    points: Callable[[Counts], tuple[Values, Values]]  # from each seed's histograms
    chance: tuple[float, ...] = ()  # a line through these, on both axes


ROC = Curve("False positive rate", "True positive rate", metrics.mean_roc, (0, 1))
PRECISION_RECALL = Curve("Sensitivity", "Precision", metrics.precision_recall)
