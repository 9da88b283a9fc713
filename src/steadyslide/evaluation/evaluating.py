"""Finishing a bundle on the validation set, then scoring it on every domain."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import cv2
import numpy as np
import pandas as pd

from steadyslide.batch.entry import Entry
from steadyslide.batch.jobs import in_threads
from steadyslide.batch.progress import progress
from steadyslide.errors import SettingsError
from steadyslide.evaluation.calibration import choose_threshold, fit_calibration
from steadyslide.evaluation.examples import Gallery, example_folder
from steadyslide.evaluation.scoring import Condition, Score, Scorer
from steadyslide.evaluation.stress import SIMULATIONS
from steadyslide.evaluation.summary import pooled_histogram
from steadyslide.files import digest
from steadyslide.geometry import Floats, Pixels
from steadyslide.inference.bundle import Bundle
from steadyslide.inference.card import ModelCard, Window
from steadyslide.inference.familiarity import validated_ranges
from steadyslide.settings.params import Params

_EXAMPLES_PER_DOMAIN = 2
_DARKNESS_WINDOW = 33  # pixels, about a small tile


class Darkness(Bundle):
    """The baseline that a network has to beat: the darker, the more likely the target."""

    @classmethod
    def for_params(cls, params: Params) -> "Darkness":
        size = params.tile.size
        cell = size if params.task == "tiles" else 2
        card = ModelCard(
            name="darkness",
            task=params.task,
            classes=["other", params.labels.name],
            mpp=params.tile.mpp,
            window=Window(size=size, cell=cell, align=cell, halo=_DARKNESS_WINDOW),
            background=params.tile.background,
            onnx_sha256="",
        )
        return cls(card, b"")

    def logits(self, images: Pixels) -> Floats:
        card = self.card
        count, height, width, _ = images.shape
        cells = (width // card.window.cell, height // card.window.cell)
        darkness = np.empty((count, cells[1], cells[0]), np.float32)
        for image, result in zip(images, darkness, strict=True):
            grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
            if card.task == "pixels":
                grey = cv2.blur(grey, (_DARKNESS_WINDOW, _DARKNESS_WINDOW))
            result[:] = (160 - cv2.resize(grey, cells, interpolation=cv2.INTER_AREA)) / 40
        return np.asarray(darkness * card.calibration.slope + card.calibration.intercept)


@dataclass(frozen=True)
class Evaluator:
    entries: Sequence[Entry]
    params: Params

    def evaluate(
        self, trained: Bundle, examples: Path | None = None
    ) -> tuple[Bundle, pd.DataFrame]:
        """Return the bundle that ships, and its score on each slide in each condition."""
        settings = self.params.evaluate
        domains = {str(entry.domain) for entry in self.entries if entry.split == "test"}
        if unknown := set(settings.stress_domains or ()) - domains:
            raise SettingsError(
                f"evaluate.stress_domains in params.yaml names {', '.join(sorted(unknown))}, but "
                f"the test domains are {', '.join(sorted(domains))}. Name those, or set it to null."
            )
        bundle = trained.with_card(post_processing=settings.post_processing)
        raw = pooled_histogram(pd.DataFrame(self.score(bundle, "val")))
        calibration = fit_calibration(raw)
        threshold = choose_threshold(raw, calibration, settings)
        bundle = bundle.with_card(calibration=calibration, threshold=threshold)
        val = self.score(bundle, "val", stressed=True)
        ranges = validated_ranges([score["profile"] for score in val])
        bundle = bundle.with_card(validated_ranges=ranges)
        test = self.score(bundle, "test", stressed=True, examples=examples)
        return bundle, pd.DataFrame(val + test).drop(columns="profile")

    def score(
        self,
        bundle: Bundle,
        split: Literal["val", "test"],
        stressed: bool = False,
        examples: Path | None = None,
    ) -> list[Score]:
        entries = [entry for entry in self.entries if entry.split == split and entry.has_labels]
        scorer = Scorer(bundle, self.params.labels, self.params.tile.partly_covered)
        shown = _pick_examples(entries)

        def score(entry: Entry) -> list[Score]:
            conditions = [Condition(), *(self._simulated(entry, split) if stressed else [])]
            gallery = Gallery() if examples and entry.name in shown else None
            scores = scorer.score(entry, conditions, gallery)
            if gallery and examples:
                gallery.save(example_folder(examples, entry.name))
            return scores

        scores = []
        with progress(f"Scoring {split}", len(entries)) as advance:
            for slide_scores in in_threads(score, entries):
                scores += slide_scores
                advance()
        return scores

    def _simulated(self, entry: Entry, split: Literal["val", "test"]) -> list[Condition]:
        settings = self.params.evaluate
        sources = settings.stress_domains
        if split == "test" and sources is not None and entry.domain not in sources:
            return []
        return [
            Condition(stress, severity, simulation)
            for stress in dict.fromkeys(settings.stress)
            for severity, simulation in enumerate(SIMULATIONS[split][stress], 1)
        ]


def _pick_examples(entries: Sequence[Entry]) -> set[str]:
    """Pick by hash: neither the best nor the worst, and the same for every run."""
    by_domain = defaultdict(list)
    for entry in entries:
        by_domain[entry.domain].append(entry.name)
    return {
        n for names in by_domain.values() for n in sorted(names, key=digest)[:_EXAMPLES_PER_DOMAIN]
    }
