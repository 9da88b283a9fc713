"""Scoring a bundle on one slide, by the very code that `segment` runs."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from steadyslide.core.geometry import Box, Pixels
from steadyslide.core.logits import any_target
from steadyslide.data.labels.base import UNLABELLED, Labels, is_target
from steadyslide.data.labels.tiles import tile_classes
from steadyslide.data.tiles.labels import load_labels
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.evaluation.examples import Gallery
from steadyslide.evaluation.judges import CellJudge, ObjectJudge, PointJudge, VoteJudge
from steadyslide.evaluation.stress import Simulation
from steadyslide.evaluation.tally import Score, Tally
from steadyslide.inference.out_of_domain import out_of_domain, profile, sample_windows
from steadyslide.inference.predict import Prediction, Predictor
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.slides.slide import open_slide
from steadyslide.models.bundle import Bundle
from steadyslide.settings.params import Params


@dataclass(frozen=True)
class Condition:
    """A slide as it is, or in a simulated domain."""

    stress: str = ""
    severity: int = 0
    simulation: Simulation | None = None


@dataclass(frozen=True)
class Scorer:
    bundle: Bundle
    params: Params
    is_final: bool = True  # or only for choosing the threshold, which needs no extras

    def score(
        self,
        entry: Entry,
        conditions: Sequence[Condition] = (Condition(),),
        gallery: Gallery | None = None,
    ) -> list[Score]:
        card, scores = self.bundle.card, []
        with open_slide(entry.slide, entry.mpp) as slide:
            tissue = find_tissue(slide)
            truth = load_labels(
                entry,
                slide,
                tissue,
                card.task,
                self.params.labels,
                self.params.tile,
                card.post_processing,
            )
            for condition in conditions:
                simulation = condition.simulation
                grid = slide.grid(card.mpp, simulation.scale if simulation else 1)
                predictor = Predictor(slide, tissue, self.bundle, grid, simulation)
                score: Score = {
                    "slide": entry.name,
                    "patient": entry.patient,
                    "source": entry.domain,
                    "domain": _domain_name(str(entry.domain), condition),
                    "split": entry.split,
                    "stress": condition.stress,
                    "severity": condition.severity,
                    "unit": "images" if card.post_processing.vote else card.task,
                    "warned": None,
                }
                score |= self._tally(predictor, truth, None if simulation else gallery)
                if self.is_final and entry.split == "val":
                    score["profile"] = profile(slide, sample_windows(predictor))
                elif card.validated_ranges and not simulation:
                    score["warned"] = out_of_domain(predictor) is not None
                scores.append(score)
        return scores

    def _tally(self, predictor: Predictor, truth: Labels, gallery: Gallery | None) -> Score:
        tally = Tally(len(self.bundle.card.classes))
        judge = self._judge(predictor, truth, tally)
        for block in predictor.blocks():
            result = predictor.predict(block)
            labels = self._cell_labels(predictor, truth, block)
            labels[predictor.slide.unreadable_on(predictor.cells, block)] = UNLABELLED
            judge.see(block, result, labels)
            tally.totals.update(self._glass_counts(result, labels))
            if gallery:
                gallery.consider(predictor, truth, block, result, labels)
        judge.finish()
        return tally.score()

    def _judge(self, predictor: Predictor, truth: Labels, tally: Tally) -> CellJudge:
        card = self.bundle.card
        if card.task == "points":
            return PointJudge(predictor, truth, tally, self.params.evaluate.match_um)
        if card.post_processing.vote:
            return VoteJudge(predictor, truth, tally)
        if card.post_processing.objects and self.is_final and not predictor.alter:
            return ObjectJudge(predictor, truth, tally)
        return CellJudge(predictor, truth, tally)

    def _cell_labels(self, predictor: Predictor, truth: Labels, block: Box) -> Pixels:
        if self.bundle.card.task != "tiles":
            return truth.window(predictor.cells, block)
        size, rule = self.bundle.card.window.size, self.params.tile.partly_covered
        return tile_classes(truth, predictor.grid, block, size, rule, bool(predictor.alter))

    def _glass_counts(self, result: Prediction, labels: Pixels) -> dict[str, int]:
        target, logits = is_target(labels), any_target(result.logits)
        seen_glass = ~result.tissue & ~target & np.isfinite(logits)
        marked = {
            "annotated": target,
            "annotated_as_background": target & ~result.tissue,
            "glass": seen_glass,
            "glass_called": seen_glass & (logits >= self.bundle.card.threshold_logit),
        }
        return {name: int(np.count_nonzero(mask)) for name, mask in marked.items()}


def _domain_name(source: str, condition: Condition) -> str:
    if not condition.simulation:
        return source
    return f"{source} simulated {condition.stress} {condition.severity}"
