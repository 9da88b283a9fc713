"""The centres of objects, as the peaks of a map."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import cv2
import numpy as np
import shapely

from steadyslide.core.drawing import class_colour
from steadyslide.core.geometry import Floats, Mask, Pixels
from steadyslide.core.logits import any_target, logit, sigmoid
from steadyslide.core.matching import match_points
from steadyslide.core.metrics import Counts, Values, histogram
from steadyslide.core.morphology import disc, peaks
from steadyslide.data.labels.base import OTHER, UNLABELLED, Labels, LabelSource
from steadyslide.data.labels.points import point_labels
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.results.summary import Amount
from steadyslide.models.card import Calibration, ModelCard, Window
from steadyslide.settings.evaluation import EvaluateSettings
from steadyslide.settings.params import Params
from steadyslide.settings.training import TrainSettings
from steadyslide.tasks.base import M
from steadyslide.tasks.calibration import choose_threshold
from steadyslide.tasks.pixels import MAP_SETTINGS, OBJECT_WINDOW, PixelTask
from steadyslide.tasks.prediction import Canvas, Prediction, Predictor, Records
from steadyslide.tasks.scoring import PRECISION_RECALL, Accumulator, Pooled, Tally
from steadyslide.tasks.segmentation import Detections, Segmentation

_MIN_CANDIDATE = 0.02  # no threshold is lower
_STEPS = 4095


def _radii(card: ModelCard) -> tuple[int, int]:
    """Return those of smoothing and of non-maximum suppression, in cells."""
    settings, cells = card.post_processing, card.resolution.cells
    return round(cells(settings.smooth_um)), max(round(cells(settings.clear_um)), 1)


def _disc_mean(probability: Floats, radius: int) -> Floats:
    kernel = disc(2 * radius + 1).astype(np.float64)
    # Sums of whole numbers are the same in any block, however OpenCV adds them up.
    sums = np.rint(cv2.filter2D(np.rint(probability * np.float64(_STEPS)), -1, kernel))
    return np.asarray(sums / (_STEPS * kernel.sum()), np.float32)


def _candidates(predictor: Predictor, prediction: Prediction, within: Mask) -> Records:
    """Return level-0 x and y, class and probability."""
    assert prediction.peaks is not None
    rows, columns = at = np.nonzero((prediction.peaks > 0) & within)
    xy = predictor.cells.to_level0(np.c_[columns, rows] + prediction.block[:2] + 0.5)
    xy = np.minimum(xy, predictor.slide.box[2:])
    return np.column_stack([xy, prediction.logits[at].argmax(-1) + 1, prediction.peaks[at]])


class PointAccumulator(Accumulator):
    """A miss lies in the lowest bin, where no threshold reaches it."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._found: list[Records] = []
        self._true: list[Records] = []
        cells = self.predictor.cells
        # The last cell's centre may lie off the slide, and so be unlabelled.
        last = np.ceil(cells.from_level0(np.array(self.predictor.slide.box[2:])) - 0.5) - 1
        self._cells = cells.from_level0(self.truth.points[:, :2]).clip(0, last).astype(int)

    def add(self, prediction: Prediction, labels: Pixels) -> None:
        block, labelled = prediction.block, labels != UNLABELLED
        inside = _candidates(self.predictor, prediction, labelled)
        # Beside a sparse example's disc, a detection can be a hit, though never a false alarm.
        beside = _candidates(self.predictor, prediction, ~labelled & self.truth.is_sparse)
        self._found += [np.c_[inside, np.ones(len(inside))], np.c_[beside, np.zeros(len(beside))]]
        x, y = (self._cells - block[:2]).T
        own = np.flatnonzero((x >= 0) & (x < block.width) & (y >= 0) & (y < block.height))
        self._true.append(self.truth.points[own[labelled[y[own], x[own]]]])

    def finish(self) -> Tally:
        card, tally = self.predictor.card, self.tally
        microns = self.predictor.slide.pixel_size(card.mpp)
        all_found, all_true = np.concatenate(self._found), np.concatenate(self._true)
        for number in range(1, len(card.classes)):
            found, true = all_found[all_found[:, 2] == number], all_true[all_true[:, 2] == number]
            hits = match_points(
                found[:, :2] * microns, found[:, 3], true[:, :2] * microns, self.match_um
            )
            scored = hits | (found[:, 4] > 0)
            confidence, hits = found[scored, 3], hits[scored]
            counts = histogram(logit(confidence), hits)
            counts[1, 0] += len(true) - hits.sum()
            tally.histograms[list({0, number % len(tally.histograms)})] += counts
            called = hits[confidence >= card.threshold]
            tally.confuse(number * called, number)
            tally.confusion[number, OTHER] += len(true) - called.sum()
        return tally


class PointTask(PixelTask):
    key = unit = finds = "points"
    summary = "The centres of objects"
    settings = MAP_SETTINGS | {
        "tile.point_um",
        "evaluate.match_um",
        "post_processing.smooth_um",
        "post_processing.clear_um",
    }
    prior = -2.5  # most cells hold no point, and saying so at first saves steps
    accumulator, curve = PointAccumulator, PRECISION_RECALL
    metrics, selectable = ("f1", "precision", "sensitivity"), ("f1",)

    def labels(self, source: LabelSource) -> Labels:
        return point_labels(replace(source, tissue=None))

    def settings_error(self, params: Params, train: TrainSettings) -> str | None:
        if params.evaluate.threshold == "youden":
            return "evaluate.threshold: points have no true negatives; use f1"
        return super().settings_error(params, train)

    def baseline_window(self, params: Params) -> Window:
        return super().baseline_window(params).model_copy(update={"halo": OBJECT_WINDOW})

    def reach(self, card: ModelCard) -> int:
        smoothing, suppression = _radii(card)
        return smoothing + 2 * suppression

    def decode(self, card: ModelCard, logits: Floats, tissue: Mask) -> tuple[Mask, Floats]:
        smoothing, suppression = _radii(card)
        strength = _disc_mean(sigmoid(any_target(logits)) * tissue, smoothing) * tissue
        candidates = peaks(strength, strength >= _MIN_CANDIDATE, suppression)
        return strength >= card.threshold, strength * candidates

    def records(self, predictor: Predictor, prediction: Prediction, within: Mask) -> Records:
        return _candidates(predictor, prediction, within & (prediction.classes > 0))

    def scores(self, pooled: Pooled) -> dict[str, Values]:
        return pooled.of_targets() | {"count_ratio": pooled.amount_ratio}

    def tuned(self, model: M, validation: Callable[[], Counts], settings: EvaluateSettings) -> M:
        """A disc's mean doesn't follow a logit's scaling, so it isn't calibrated."""
        threshold = choose_threshold(validation(), Calibration(), settings)
        return model.with_card(threshold=max(threshold, _MIN_CANDIDATE))

    def scoring_note(self, card: ModelCard, settings: EvaluateSettings) -> str:
        return (
            f"A hit lies within {settings.match_um:g} {'µm' if card.mpp else 'px'} of a true "
            "point, and each true point is hit once at most."
        )

    def draw(self, canvas: Canvas, classes: Pixels, records: Records) -> Pixels:
        card, xy = canvas.card, canvas.grid.from_level0(records[:, :2] - canvas.corner)
        radius = card.resolution.pixels(card.post_processing.clear_um)
        radius *= canvas.model_grid.scale_x / canvas.grid.scale_x
        picture, ring, width = canvas.image.copy(), max(round(radius), 3), 2 if radius >= 5 else 1
        for x, y, number in np.c_[xy, records[:, 2]].astype(int).tolist():
            cv2.circle(picture, (x, y), ring, class_colour(number), width, cv2.LINE_AA)
        return picture

    def detection_column(self, card: ModelCard) -> str:
        return "probability"

    def shapes(self, result: Segmentation) -> Iterator[Shape]:
        points: Any = shapely.points(result.records[:, :2])
        for point, (number, probability) in zip(
            points, result.records[:, 2:].tolist(), strict=True
        ):
            yield result.shape(point, int(number), probability=round(probability, 4))

    def amount(self, result: Segmentation, found: Detections, classes: Sequence[int]) -> Amount:
        return result.count(len(found.measurements(classes)))
