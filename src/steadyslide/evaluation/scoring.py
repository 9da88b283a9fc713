"""Scoring a model on one slide, by the very code that `segment` runs."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

import numpy as np

from steadyslide.core.geometry import Pixels
from steadyslide.core.logits import any_target
from steadyslide.data.labels.base import UNLABELLED, Labels, LabelSource, is_target
from steadyslide.data.tissue.mask import Tissue, find_tissue
from steadyslide.evaluation.examples import Gallery
from steadyslide.evaluation.stress import Simulation
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.slides.slide import Slide, open_slide
from steadyslide.models.base import Model
from steadyslide.models.card import ModelCard, Validation
from steadyslide.settings.data import TileSettings
from steadyslide.settings.evaluation import EvaluateSettings
from steadyslide.settings.labels import LabelSettings
from steadyslide.tasks import task_of
from steadyslide.tasks.prediction import Prediction, Predictor
from steadyslide.tasks.scoring import Accumulator, Tally


@dataclass(frozen=True)
class Scorer:
    labels: LabelSettings
    tile: TileSettings
    match_um: float

    @classmethod
    def of(cls, card: ModelCard, labels: LabelSettings | None = None) -> "Scorer":
        """Score as the model was validated, as far as its card says how."""
        how, (_, *names) = card.validation, card.classes
        meant: dict[object, list[str | int]] = defaultdict(list)
        for name, meaning in how.labels.items() if how else ():
            meant[meaning].append(name)
        fields = {key: meant[key] for key in ("other", "unlabelled", "reviewed", "ignore")}
        classes = {name: meant[number] for number, name in enumerate(names, 1)}
        own = LabelSettings.model_validate(
            fields | {"classes": classes, "sparse": bool(how and how.sparse)}
        )
        tile = TileSettings.model_construct(
            mpp=card.mpp, partly_covered=how.partly_covered if how else "ignore"
        )
        return cls(labels or own, tile, how.match_um if how else EvaluateSettings().match_um)

    def validation(self, score: float | None) -> Validation:
        return Validation(
            score=score,
            labels=dict(self.labels.meanings()),
            sparse=self.labels.sparse,
            partly_covered=self.tile.partly_covered,
            match_um=self.match_um,
        )

    @contextmanager
    def opened(self, entry: Entry, model: Model) -> Iterator[tuple[Predictor, Labels]]:
        with open_slide(entry.slide, entry.mpp) as slide:
            tissue = find_tissue(slide)
            truth = self.truth(entry, slide, tissue, model.card)
            tissue = tissue.keeping(truth.outlined)
            yield Predictor(slide, tissue, model, slide.grid(model.card.mpp)), truth

    def truth(self, entry: Entry, slide: Slide, tissue: Tissue, card: ModelCard) -> Labels:
        source = LabelSource(slide, self.labels, entry.annotation, entry.label, tissue, self.tile)
        return task_of(card).labels(source)

    def accumulator(
        self, predictor: Predictor, truth: Labels, in_detail: bool = True
    ) -> Accumulator:
        return predictor.task.accumulator(predictor, truth, self.tile, self.match_um, in_detail)

    def tally(
        self, predictor: Predictor, truth: Labels, in_detail: bool, gallery: Gallery | None = None
    ) -> Tally:
        accumulator = self.accumulator(predictor, truth, in_detail)
        for prediction in map(predictor.predict, predictor.blocks()):
            labels = add_block(accumulator, prediction)
            if gallery:
                gallery.consider(predictor, truth, prediction, labels)
        return accumulator.finish()


def add_block(accumulator: Accumulator, prediction: Prediction) -> Pixels:
    """Return the labels that it was scored against."""
    predictor, labels = accumulator.predictor, accumulator.labels(prediction.block)
    labels[predictor.slide.unreadable_on(predictor.cells, prediction.block)] = UNLABELLED
    accumulator.add(prediction, labels)
    accumulator.tally.totals.update(_glass_counts(predictor, prediction, labels))
    return labels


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
