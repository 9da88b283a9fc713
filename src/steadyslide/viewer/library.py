"""All that the viewer was given: slides, models and results. Nothing else can be asked for."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING
from weakref import finalize

from steadyslide.core.cache import Cache
from steadyslide.core.errors import SteadyslideError
from steadyslide.core.files import digest
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.manifests.inputs import gather_annotated
from steadyslide.io.slides.files import main_file
from steadyslide.io.slides.scenes import slide_exists
from steadyslide.io.slides.slide import Slide, fallback_mpp, open_slide
from steadyslide.viewer.drawings import with_drawings
from steadyslide.viewer.encoder import EncoderChoice
from steadyslide.viewer.results import Result, Results, model_id

if TYPE_CHECKING:
    from steadyslide.data.alignment.record import Alignment
    from steadyslide.data.tissue.mask import Tissue
    from steadyslide.models.base import Model
    from steadyslide.models.bundle import Bundle
    from steadyslide.tasks.prediction import Predictor
    from steadyslide.viewer.layers.base import Layer

_OPEN_SLIDES = 3  # two panes, and the slide before
_LAYERS_PER_SLIDE = 16
_ALIGNMENTS = 32


class UnknownError(SteadyslideError):
    """An address names something that this viewer wasn't given."""


@dataclass(frozen=True, eq=False)
class Case:
    """An open slide with what is known of it. It closes once nobody holds it."""

    id: str
    entry: Entry
    slide: Slide
    _results: Results
    layers: Cache["Layer"] = field(default_factory=lambda: Cache(_LAYERS_PER_SLIDE))
    _tissue: Cache["Tissue"] = field(default_factory=lambda: Cache(1))

    @property
    def results(self) -> list[Result]:
        return self._results.of(self.entry.slide).results

    @property
    def tissue(self) -> "Tissue":
        from steadyslide.data.tissue.mask import find_tissue

        return self._tissue.get(None, lambda: find_tissue(self.slide))

    def predictor(self, model: "Model") -> "Predictor":
        from steadyslide.tasks.prediction import Predictor

        return Predictor(self.slide, self.tissue, model, self.slide.grid(model.card.mpp))

    def stored(self, model: str) -> Result | None:
        return next((result for result in self.results[::-1] if result.model == model), None)

    @property
    def warnings(self) -> list[str]:
        slide = self.slide
        checks = {
            "It states no µm/px, which models need. Give it with --mpp.": not slide.mpp,
            f"It is not a brightfield slide: {slide.fluorescence}.": slide.fluorescence,
            "It is damaged: what can't be decoded is shown as white.": slide.unreadable,
        }
        return [*filter(checks.get, checks), *self._results.of(self.entry.slide).warnings]


class Library:
    def __init__(
        self,
        inputs: Sequence[Path],
        models: Mapping[str, "Bundle"],
        results: Sequence[Path] = (),
        mpp: float | None = None,
        encoder: str | None = None,
    ) -> None:
        entries = gather_annotated(inputs, None)
        if not any(slide_exists(entry.slide) for entry in entries):
            main_file(entries[0].slide)  # says so
        self.entries = {_slide_id(entry.slide): entry for entry in entries}
        self.bundles = {model_id(bundle.digest): bundle for bundle in models.values()}
        self._results, self._mpp = Results(results), mpp
        self.model_titles = {model_id(one.digest): Path(n).name or n for n, one in models.items()}
        if len(set(self.model_titles.values())) < len(self.model_titles):
            self.model_titles = {model_id(one.digest): name for name, one in models.items()}
        for result in self._results.all:
            if result.model:
                title = f"{result.summary['model']['name']} ({result.folder.resolve().parent.name})"
                self.model_titles.setdefault(result.model, title)
        self.encoder = EncoderChoice(encoder)
        self._cases, self._alignments = Cache[Case](_OPEN_SLIDES), Cache["Alignment"](_ALIGNMENTS)

    def case(self, id: str) -> Case:
        """Return a slide that stays open for the next requests."""
        return self._cases.get(id, lambda: self.glance(id))

    def glance(self, id: str) -> Case:
        """Return a slide without displacing those that are being looked at."""
        case = Case(id, self.entry(id), self.open(id), self._results)
        finalize(case, case.slide.close)
        return case

    def open(self, id: str) -> Slide:
        entry = self.entry_with_mpp(id)
        return open_slide(entry.slide, entry.mpp)

    def entry_with_mpp(self, id: str) -> Entry:
        entry = self.entry(id)
        return replace(entry, mpp=entry.mpp or fallback_mpp(entry.slide, self._mpp))

    def entry(self, id: str) -> Entry:
        if id not in self.entries:
            raise UnknownError("This viewer was not started with that slide.")
        return self.entries[id]

    def drawn(self) -> list[str]:
        """Return the slides that may have strokes."""
        found = with_drawings(entry.slide for entry in self.entries.values())
        return [id for id, entry in self.entries.items() if entry.slide in found]

    def alignment(self, fixed: Case, moving: Case) -> "Alignment":
        from steadyslide.data.alignment.registration import register

        pair = fixed.id, moving.id
        return self._alignments.get(pair, lambda: register(fixed.slide, moving.slide))


def _slide_id(slide: Path) -> str:
    """The same in every run, so that addresses and unsaved strokes find their slide again."""
    return digest(os.path.realpath(slide))[:16]
