"""Running models over a cohort, and gathering the evidence that each domain has."""

from collections import defaultdict
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from steadyslide.core.errors import AnnotationError, SettingsError, SteadyslideError, name_some
from steadyslide.core.geometry import Pixels
from steadyslide.core.progress import progress
from steadyslide.data.alignment.record import Alignment
from steadyslide.data.labels.base import Labels
from steadyslide.data.splits.assignment import DEFAULT_DOMAIN
from steadyslide.data.tiles.pairs import align_rescan
from steadyslide.data.tissue.mask import Tissue, find_tissue
from steadyslide.evaluation import disagreement
from steadyslide.evaluation.agreement import Scan, compare
from steadyslide.evaluation.scores import Case, Overlap, SlideScore
from steadyslide.evaluation.scoring import Scorer, add_block
from steadyslide.inference.segment import segment_slide
from steadyslide.io.manifests.entry import Entry, by_section
from steadyslide.io.slides.slide import Slide, fallback_mpp, open_slide
from steadyslide.models.base import Model
from steadyslide.models.steadiness import Steadiness
from steadyslide.settings.labels import LabelSettings, name_key
from steadyslide.tasks.prediction import Predictor

_EXAMPLES_PER_DOMAIN = 2


class Example(NamedTuple):
    error: float  # the share of its tissue that is wrong, or in doubt
    entry: Entry
    pictures: dict[str, Pixels]


@dataclass
class SlideEvidence:
    entry: Entry
    error: str | None = None  # why it could not be run, or not be aligned
    warning: str | None = None
    steadiness: Steadiness | None = None
    tissue_cells: int = 0
    target_cells: int = 0
    area_mm2: float | None = None
    count: int | None = None
    score: SlideScore | None = None
    unscored: str | None = None  # why its labels could not be used
    overlap: Overlap | None = None


@dataclass
class Evidence:
    """What one model did on a cohort."""

    model: Model
    scorer: Scorer
    slides: list[SlideEvidence] = field(default_factory=list)
    examples: dict[str, list[Example]] = field(default_factory=lambda: defaultdict(list))

    def examine(self, entry: Entry, slide: Slide, tissue: Tissue) -> Scan:
        card, found = self.model.card, SlideEvidence(entry)
        truth = self._truth(found, slide, tissue) if entry.has_labels else None
        tissue = tissue.keeping(truth.outlined if truth else None)
        predictor = Predictor(slide, tissue, self.model, slide.grid(card.mpp))
        accumulator = truth and self.scorer.accumulator(predictor, truth)
        observe = partial(add_block, accumulator) if accumulator else None
        result = segment_slide(slide, tissue, self.model, observe=observe)
        scan = Scan(entry, slide, tissue, result)
        found.warning, found.steadiness = result.out_of_domain, result.steadiness
        found.tissue_cells, found.target_cells = result.tissue_cells, int(result.class_cells.sum())
        found.area_mm2 = result.mm2(found.target_cells)
        found.count = None if scan.detections is None else len(scan.detections)
        if truth and accumulator:
            case = Case(entry.name, entry.patient_key, str(entry.domain), "test")
            found.score = SlideScore.of(case, accumulator.finish())
            self._consider(
                entry,
                error_share(found.score.confusion),
                lambda: disagreement.against_labels(scan, truth),
            )
        elif result.out_of_domain and not entry.section:
            self._consider(entry, 1 - result.steadiness.dice, lambda: disagreement.alone(scan))
        self.slides.append(found)
        return scan

    def compare(self, reference: Scan, rescan: Scan, alignment: Alignment) -> None:
        overlap = self.slides[-1].overlap = compare(reference, rescan, alignment)
        draw = partial(disagreement.against_reference, reference, rescan, alignment)
        self._consider(rescan.entry, error_share(np.array(overlap.confusion)), draw)

    def _truth(self, found: SlideEvidence, slide: Slide, tissue: Tissue) -> Labels | None:
        """A cohort's labels may be for another model, whose check goes on without them."""
        try:
            truth = self.scorer.truth(found.entry, slide, tissue, self.model.card)
        except AnnotationError as error:
            found.unscored = str(error)
            return None
        if truth.unknown_names:
            found.unscored = (
                f"The model doesn't know {name_some(truth.unknown_names)}. Say what each means "
                "under labels in a --settings file."
            )
        elif truth.outside:
            found.unscored = f"{found.entry.annotation} has outlines outside its slide."
        return None if found.unscored else truth

    def _consider(self, entry: Entry, error: float, draw: Callable[[], dict[str, Pixels]]) -> None:
        kept = self.examples[str(entry.domain)]
        if len(kept) < _EXAMPLES_PER_DOMAIN or error > kept[-1].error:
            kept.append(Example(error, entry, draw()))
            kept.sort(key=lambda example: -example.error)
            del kept[_EXAMPLES_PER_DOMAIN:]


def error_share(confusion: Any) -> float:
    return float(1 - confusion.trace() / confusion.sum()) if confusion.any() else 0


def gather_evidence(
    entries: Sequence[Entry],
    models: Sequence[Model],
    references: Sequence[str] = (),
    labels: LabelSettings | None = None,
    mpp: float | None = None,
    alignments: Mapping[str, Alignment] | None = None,
) -> list[Evidence]:
    """Each slide is opened and aligned once for all models. `alignments` goes by the rescan."""
    entries = [replace(entry, domain=entry.domain or DEFAULT_DOMAIN) for entry in entries]
    domains = {name_key(str(entry.domain)): str(entry.domain) for entry in entries}
    if unknown := [name for name in references if name_key(name) not in domains]:
        raise SettingsError(
            f"No slide is of the domain {name_some(unknown)}. "
            f"Give --reference one of: {name_some(domains.values(), 20)}."
        )
    evidence = [Evidence(model, Scorer.of(model.card, labels)) for model in models]
    with progress("Slides", len(entries)) as advance:
        for first, *others in by_section(entries, references):
            with ExitStack() as section:
                scans = _examine(evidence, first, mpp, section)
                advance()
                for entry in others:
                    with ExitStack() as stack:
                        _compare(
                            evidence, scans, _examine(evidence, entry, mpp, stack), alignments or {}
                        )
                    advance()
    return evidence


def _examine(
    evidence: list[Evidence], entry: Entry, mpp: float | None, stack: ExitStack
) -> list[Scan | None]:
    """Whatever one slide or model does, the others go on."""
    scans: list[Scan | None] = []
    slide = tissue = None
    for one in evidence:
        try:
            if slide is None or tissue is None:
                slide = stack.enter_context(
                    open_slide(entry.slide, entry.mpp or fallback_mpp(entry.slide, mpp))
                )
                tissue = find_tissue(slide)
            scans.append(one.examine(entry, slide, tissue))
        except SteadyslideError as error:
            one.slides.append(SlideEvidence(entry, str(error)))
            scans.append(None)
    return scans


def _compare(
    evidence: list[Evidence],
    references: list[Scan | None],
    rescans: list[Scan | None],
    alignments: Mapping[str, Alignment],
) -> None:
    alignment = None
    for one, reference, rescan in zip(evidence, references, rescans, strict=True):
        if reference and rescan:
            try:
                alignment = (
                    alignment
                    or alignments.get(rescan.entry.name)
                    or align_rescan(reference.slide, rescan.slide)
                )
                one.compare(reference, rescan, alignment)
            except SteadyslideError as error:
                one.slides[-1].error = str(error)
