"""Scoring a bundle on one slide, by the very code that `segment` runs."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np

from steadyslide.annotations.truth import TARGET, UNLABELLED
from steadyslide.batch.entry import Entry
from steadyslide.evaluation.examples import Gallery
from steadyslide.evaluation.metrics import BINS, histogram
from steadyslide.evaluation.stress import Simulation
from steadyslide.geometry import Box, Pixels
from steadyslide.inference.bundle import Bundle
from steadyslide.inference.familiarity import out_of_domain, profile, sample_windows
from steadyslide.inference.predict import Prediction, Predictor
from steadyslide.settings.labels import LabelSettings
from steadyslide.slides.slide import open_slide
from steadyslide.slides.tissue import find_tissue
from steadyslide.tiles.labels import Labels, load_labels, tile_label

Score = dict[str, Any]  # one row of a table of scores


@dataclass(frozen=True)
class Condition:
    """A slide as it is, or in a simulated domain."""

    stress: str = ""
    severity: int = 0
    simulation: Simulation | None = None


@dataclass(frozen=True)
class Scorer:
    bundle: Bundle
    labels: LabelSettings
    partly_covered: Literal["ignore", "other"]

    def score(
        self,
        entry: Entry,
        conditions: Sequence[Condition] = (Condition(),),
        gallery: Gallery | None = None,
    ) -> list[Score]:
        scores = []
        with open_slide(entry.slide, entry.mpp) as slide:
            tissue = find_tissue(slide)
            truth = load_labels(entry, slide, tissue, self.bundle.card.task, self.labels)
            for condition in conditions:
                simulation = condition.simulation
                grid = slide.grid(self.bundle.card.mpp * (simulation.scale if simulation else 1))
                predictor = Predictor(slide, tissue, self.bundle, grid, simulation)
                score: Score = {
                    "slide": entry.name,
                    "patient": entry.patient,
                    "source": entry.domain,
                    "domain": _domain_name(str(entry.domain), condition),
                    "split": entry.split,
                    "stress": condition.stress,
                    "severity": condition.severity,
                    "warned": None,
                }
                score |= self._tally(predictor, truth, None if simulation else gallery)
                if entry.split == "val":
                    score["profile"] = profile(slide, sample_windows(predictor))
                elif self.bundle.card.validated_ranges and not simulation:
                    score["warned"] = out_of_domain(predictor) is not None
                scores.append(score)
        return scores

    def _tally(self, predictor: Predictor, truth: Labels, gallery: Gallery | None) -> Score:
        counts = np.zeros((2, BINS), np.int64)
        totals: Counter[str] = Counter()
        for block in predictor.blocks():
            result = predictor.predict(block)
            labels = self._cell_labels(predictor, truth, block)
            labels[predictor.slide.unreadable_on(predictor.cells, block)] = UNLABELLED
            scored = result.tissue & (labels != UNLABELLED)
            if self.bundle.card.task == "pixels":
                # `segment` would miss target that passes for glass, so it counts as missed.
                scored |= labels == TARGET
            is_target = labels[scored] == TARGET
            counts += histogram(np.where(result.tissue, result.logits, -np.inf)[scored], is_target)
            outcomes = np.bincount(2 * is_target + result.mask[scored], minlength=4).tolist()
            totals.update(dict(zip(("tn", "fp", "fn", "tp"), outcomes, strict=True)))
            totals.update(self._glass_counts(result, labels))
            if gallery:
                gallery.consider(predictor, block, result, labels)
        return {"histogram": counts.ravel(), **totals}

    def _cell_labels(self, predictor: Predictor, truth: Labels, block: Box) -> Pixels:
        if self.bundle.card.task == "pixels":
            return truth.window(predictor.cells, block)
        size, grid = self.bundle.card.window.size, predictor.grid
        region = block.refined(size)
        pixels = truth.window(grid, region)
        labels = [
            tile_label(pixels[tile.within(region)], self.partly_covered)
            if tile.clipped(grid.box) == tile
            else UNLABELLED
            for tile in region.blocks(size)
        ]
        return np.array(labels, np.uint8).reshape(block.height, block.width)

    def _glass_counts(self, result: Prediction, labels: Pixels) -> dict[str, int]:
        target = labels == TARGET
        seen_glass = ~result.tissue & ~target & np.isfinite(result.logits)
        marked = {
            "annotated": target,
            "annotated_as_background": target & ~result.tissue,
            "glass": seen_glass,
            "glass_called": seen_glass & (result.logits >= self.bundle.card.threshold_logit),
        }
        return {name: int(np.count_nonzero(mask)) for name, mask in marked.items()}


def _domain_name(source: str, condition: Condition) -> str:
    if not condition.simulation:
        return source
    return f"{source} simulated {condition.stress} {condition.severity}"
