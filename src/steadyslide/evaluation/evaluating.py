"""Finishing a bundle on the validation set, then scoring it on every domain."""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

import numpy as np
import pandas as pd

from steadyslide.core.errors import SettingsError
from steadyslide.core.files import digest
from steadyslide.core.jobs import in_threads
from steadyslide.core.progress import progress
from steadyslide.evaluation.bootstrap import estimate, histograms
from steadyslide.evaluation.calibration import choose_threshold, fit_calibration
from steadyslide.evaluation.examples import Gallery, example_folder
from steadyslide.evaluation.scoring import Condition, Scorer
from steadyslide.evaluation.stress import SIMULATIONS
from steadyslide.evaluation.summary import result_metric
from steadyslide.evaluation.tally import Score
from steadyslide.inference.out_of_domain import validated_ranges
from steadyslide.io.manifests.entry import Entry
from steadyslide.models.bundle import Bundle
from steadyslide.models.card import Calibration
from steadyslide.settings.params import Params
from steadyslide.tasks.decoding.detection import MIN_CANDIDATE

_EXAMPLES_PER_DOMAIN = 2
_HELD_SIMULATED = 0.9  # of the score on the same slides as they are
_HELD_REAL = 0.75  # of the best real domain's, which has other patients


@dataclass(frozen=True)
class Evaluator:
    entries: Sequence[Entry]
    params: Params

    def evaluate(
        self, trained: Bundle, examples: Path | None = None
    ) -> tuple[Bundle, pd.DataFrame]:
        """Return the bundle that ships, and its score on each slide in each condition."""
        settings = self.params.evaluate
        tested = (entry for entry in self.entries if "test" in (entry.split, *entry.splits))
        domains = {str(entry.domain) for entry in tested}
        if unknown := set(settings.stress_domains or ()) - domains:
            raise SettingsError(
                f"evaluate.stress_domains in params.yaml names {', '.join(sorted(unknown))}, but "
                f"the test domains are {', '.join(sorted(domains))}. Name those, or set it to null."
            )
        bundle = self._tuned(trained)
        val = self.score(bundle, "val", stressed=True)
        held = _domains_held(pd.DataFrame(val))
        ranges = validated_ranges([score["profile"] for score in val if score["domain"] in held])
        bundle = bundle.with_card(validated_ranges=ranges)
        test = self.score(bundle, "test", stressed=True, examples=examples)
        return bundle, pd.DataFrame(val + test).drop(columns="profile")

    def _tuned(self, bundle: Bundle) -> Bundle:
        """Choose calibration and threshold. A vote, or a cohort without `other`, needs neither."""
        card = bundle.card
        if card.post_processing.vote:
            return bundle
        raw = histograms(pd.DataFrame(self.score(bundle, "val", is_final=False)))[0, 0]
        is_points = card.task == "points"
        if not (raw[0].any() or is_points):
            return bundle
        # A disc's mean, or a sum over classes, doesn't follow a logit's scaling.
        is_scalable = len(card.classes) == 2 and not is_points
        calibration = fit_calibration(raw) if is_scalable else Calibration()
        threshold = choose_threshold(raw, calibration, self.params.evaluate)
        threshold = max(threshold, MIN_CANDIDATE) if is_points else threshold
        return bundle.with_card(calibration=calibration, threshold=threshold)

    def score(
        self,
        bundle: Bundle,
        split: Literal["val", "test"],
        stressed: bool = False,
        examples: Path | None = None,
        is_final: bool = True,
    ) -> list[Score]:
        entries = [entry for entry in self.entries if entry.split == split and entry.has_labels]
        scorer = Scorer(bundle, self.params, is_final)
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
            if severity in settings.severities
        ]


def _domains_held(val: pd.DataFrame) -> set[str]:
    """Return the validation domains in which the model kept its score."""
    metric = result_metric(val.unit.iloc[0])
    scores = {
        str(domain): float(estimate(rows.assign(patient="", seed=0))[metric].value)
        for domain, rows in val.groupby("domain")
    }
    sources = dict(zip(val.domain, val.source, strict=True))
    best = np.nanmax([0, *(scores[source] for source in sources.values())])
    # A real domain without the target has no score, and is no evidence of failure.
    real = {name for name in sources.values() if not scores[name] < _HELD_REAL * best}
    return real | {
        name
        for name, source in sources.items()
        if source in real and scores[name] >= _HELD_SIMULATED * scores[source]
    }


def _pick_examples(entries: Sequence[Entry]) -> set[str]:
    """Pick by hash: neither the best nor the worst, and the same for every run."""
    by_domain = defaultdict(list)
    for entry in entries:
        by_domain[entry.domain].append(entry.name)
    return {
        n for names in by_domain.values() for n in sorted(names, key=digest)[:_EXAMPLES_PER_DOMAIN]
    }
