"""Scoring a model on one slide, by the very code that `segment` runs."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from steadyslide.core.geometry import Pixels
from steadyslide.core.logits import any_target
from steadyslide.data.labels.base import UNLABELLED, Labels, LabelSource, is_target
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.evaluation.examples import Gallery
from steadyslide.evaluation.stress import Simulation
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.slides.slide import open_slide
from steadyslide.models.base import Model
from steadyslide.settings.data import TileSettings
from steadyslide.settings.labels import LabelSettings
from steadyslide.tasks import task_of
from steadyslide.tasks.prediction import Prediction, Predictor
from steadyslide.tasks.scoring import Tally


@dataclass(frozen=True)
class Scorer:
    labels: LabelSettings
    tile: TileSettings
    match_um: float

    @contextmanager
    def opened(self, entry: Entry, model: Model) -> Iterator[tuple[Predictor, Labels]]:
        with open_slide(entry.slide, entry.mpp) as slide:
            tissue = find_tissue(slide)
            source = LabelSource(
                slide, self.labels, entry.annotation, entry.label, tissue, self.tile
            )
            truth = task_of(model.card).labels(source)
            tissue = tissue.keeping(truth.outlined)
            yield Predictor(slide, tissue, model, slide.grid(model.card.mpp)), truth

    def tally(
        self, predictor: Predictor, truth: Labels, in_detail: bool, gallery: Gallery | None = None
    ) -> Tally:
        accumulator = predictor.task.accumulator(
            predictor, truth, self.tile, self.match_um, in_detail
        )
        for block in predictor.blocks():
            prediction, labels = predictor.predict(block), accumulator.labels(block)
            labels[predictor.slide.unreadable_on(predictor.cells, block)] = UNLABELLED
            accumulator.add(prediction, labels)
            accumulator.tally.totals.update(_glass_counts(predictor, prediction, labels))
            if gallery:
                gallery.consider(predictor, truth, prediction, labels)
        return accumulator.finish()


def simulated(clean: Predictor, simulation: Simulation) -> Predictor:
    grid = clean.slide.grid(clean.card.mpp, simulation.scale)
    return Predictor(clean.slide, clean.tissue, clean.model, grid, simulation)


def _glass_counts(predictor: Predictor, prediction: Prediction, labels: Pixels) -> dict[str, int]:
    target, logits = is_target(labels), any_target(prediction.logits)
    seen_glass = ~prediction.tissue & ~target & np.isfinite(logits)
    marked = {
        "annotated": target,
        "annotated_as_background": target & ~prediction.tissue,
        "glass": seen_glass,
        "glass_called": seen_glass & (logits >= predictor.card.threshold_logit),
    }
    return {name: int(np.count_nonzero(mask)) for name, mask in marked.items()}
