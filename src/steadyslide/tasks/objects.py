"""A mask whose connected parts are counted, measured and scored as separate objects."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import shapely

from steadyslide.core import metrics
from steadyslide.core.geometry import Pixels
from steadyslide.core.matching import match_outlines
from steadyslide.core.metrics import Values
from steadyslide.core.outlines import Geometries, trace_raster
from steadyslide.core.raster import Raster
from steadyslide.data.labels.base import TARGET, UNLABELLED, Labels, LabelSource
from steadyslide.data.labels.instances import borders
from steadyslide.data.labels.regions import object_labels
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.results.summary import Amount
from steadyslide.models.card import ModelCard
from steadyslide.settings.evaluation import EvaluateSettings
from steadyslide.settings.params import Params
from steadyslide.settings.training import TrainSettings
from steadyslide.tasks.pixels import PixelTask
from steadyslide.tasks.prediction import Prediction
from steadyslide.tasks.scoring import Accumulator, Pooled, Tally
from steadyslide.tasks.segmentation import Detections, Segmentation


class ObjectAccumulator(Accumulator):
    """Scores cells, and then whole outlines."""

    def __post_init__(self) -> None:
        super().__post_init__()
        self._found, self._true, self._labelled = (Raster(self.predictor.cells) for _ in range(3))

    def add(self, prediction: Prediction, labels: Pixels) -> None:
        super().add(prediction, labels)
        if not self.in_detail:
            return
        block, labelled = prediction.block, labels != UNLABELLED
        whole = labelled.copy()
        if instances := self.truth.instances:
            whole &= ~borders(instances(self.predictor.cells, block.expanded(1)))[1:-1, 1:-1]
        # Cut to a sparse example's own outline, any blot would match it.
        self._found.paste(block, prediction.classes * (labelled | self.truth.is_sparse))
        self._true.paste(block, labels * whole)
        if self.truth.is_sparse:
            self._labelled.paste(block, labelled.view(np.uint8))

    def finish(self) -> Tally:
        if self.in_detail:
            found, true = _outlines(self._found), _outlines(self._true)
            if self.truth.is_sparse:
                found = _mostly_within(found, _outlines(self._labelled))
            matched = match_outlines(found, true)
            self.tally.totals.update(found=len(found), true=len(true), matched=matched)
        return self.tally


def _outlines(raster: Raster) -> Geometries:
    return np.concatenate([np.empty(0, object), *trace_raster(raster, TARGET)])


def _mostly_within(outlines: Geometries, regions: Geometries) -> Geometries:
    ours, theirs = shapely.STRtree(regions).query(outlines, "intersects")
    shared = shapely.area(shapely.intersection(outlines[ours], regions[theirs]))
    return outlines[2 * np.bincount(ours, shared, len(outlines)) > shapely.area(outlines)]


class ObjectTask(PixelTask):
    flag = "objects"
    summary = "A mask, and its separate objects"
    settings = PixelTask.settings | {"post_processing.objects"}
    accumulator = ObjectAccumulator
    metrics = ("auc", "f1", "object_f1")

    def labels(self, source: LabelSource) -> Labels:
        return object_labels(source)

    def settings_error(self, params: Params, train: TrainSettings) -> str | None:
        if len(params.labels.targets) > 1:
            return "post_processing.objects needs one target; for several, use points"
        return super().settings_error(params, train)

    def scores(self, pooled: Pooled) -> dict[str, Values]:
        matched, found, true = map(pooled.total, ("matched", "found", "true"))
        if matched is None or found is None or true is None:
            return super().scores(pooled)
        amounts = np.c_[pooled.predicted, found], np.c_[pooled.true, true]
        return super().scores(pooled) | {
            "object_f1": metrics.ratio(2 * matched, found + true),
            "count_ratio": metrics.ratio(found, true),
            "amount_factor": metrics.amount_factor(*amounts),
        }

    def scoring_note(self, card: ModelCard, settings: EvaluateSettings) -> str:
        return "An object is found if it overlaps a true one by more than half of their union."

    def detection_column(self, card: ModelCard) -> str:
        return "area_um2" if card.mpp else "area_px"

    def shapes(self, result: Segmentation) -> Iterator[Shape]:
        column = self.detection_column(result.card)
        for shape in super().shapes(result):
            area = round(shape.geometry.area * result.pixel_um2, 2)
            yield replace(shape, measurements={column: area}, is_detection=True)

    def amount(self, result: Segmentation, found: Detections, classes: Sequence[int]) -> Amount:
        areas = found.measurements(classes)
        typical = {
            statistic.__name__: round(float(statistic(areas)), 2) if len(areas) else None
            for statistic in (np.mean, np.median)
        }
        sizes = Amount.model_validate({f"object_{self.detection_column(result.card)}": typical})
        return super().amount(result, found, classes) | result.count(len(areas)) | sizes
