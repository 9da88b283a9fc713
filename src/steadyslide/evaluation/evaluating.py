"""Finishing a model on the validation set, then scoring it on every domain."""

import hashlib
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal, TypeVar

import numpy as np

from steadyslide.core.errors import CheckError, SettingsError
from steadyslide.core.files import digest
from steadyslide.core.geometry import Floats, Pixels
from steadyslide.core.jobs import in_threads
from steadyslide.core.metrics import Counts
from steadyslide.core.progress import progress
from steadyslide.data.alignment.record import Alignment
from steadyslide.evaluation.checking import gather_evidence
from steadyslide.evaluation.examples import Gallery, example_folder
from steadyslide.evaluation.scores import Case, Overlap, Scores, SlideScore, number
from steadyslide.evaluation.scoring import Scorer, simulated
from steadyslide.evaluation.stress import SIMULATIONS, Simulation
from steadyslide.inference.out_of_domain import (
    Profile,
    assess,
    profile,
    validated_ranges,
)
from steadyslide.io.manifests.entry import Entry, by_section
from steadyslide.models.base import Model
from steadyslide.settings.params import Params
from steadyslide.tasks import task_of
from steadyslide.tasks.base import M

Split = Literal["val", "test"]
T = TypeVar("T")

_EXAMPLES_PER_DOMAIN = 2
_HELD_SIMULATED = 0.9  # of the score on the same slides as they are
_HELD_REAL = 0.75  # of the best real domain's, which has other patients
_REMEMBERED_BYTES = 2**28


@dataclass(frozen=True, eq=False)
class Remembering(Model):
    """Keeps a model's first outputs: validation slides are decoded before and after tuning."""

    inner: Model
    outputs: dict[bytes, Floats] = field(default_factory=dict)
    room: list[int] = field(default_factory=lambda: [_REMEMBERED_BYTES])

    def raw_logits(self, images: Pixels) -> Floats:
        key = hashlib.sha256(images.tobytes()).digest() + repr(images.shape).encode()
        if (logits := self.outputs.get(key)) is None:
            logits = self.inner.raw_logits(images)
            self.room[0] -= logits.nbytes
            if self.room[0] > 0:
                self.outputs[key] = logits
        return logits


@dataclass(frozen=True)
class Evaluator:
    entries: Sequence[Entry]
    params: Params
    seed: int = 0
    fold: int = 0

    def evaluate(self, trained: M, examples: Path | None = None) -> tuple[M, Scores]:
        """Return the model that ships, and its score on each slide in each condition."""
        self._require_stress_domains()
        task, profiles = task_of(trained.card), defaultdict[str, list[Profile]](list)
        tuned = Remembering(trained.card, trained)
        tuned = task.tuned(tuned, lambda: self._raw_histogram(tuned), self.params.evaluate)
        val = self.score(tuned, "val", profiles=profiles)
        ranges = validated_ranges([one for name in _domains_held(val) for one in profiles[name]])
        score = number(val.where(lambda case: not case.stress).value(task.result_metric))
        model = replace(trained, card=tuned.card)
        model = model.with_card(validated_ranges=ranges, validation=self._scorer.validation(score))
        return model, Scores(task, [*val.rows, *self.score(model, "test", examples=examples).rows])

    def score(
        self,
        model: Model,
        split: Split,
        stressed: bool = True,
        examples: Path | None = None,
        profiles: dict[str, list[Profile]] | None = None,
    ) -> Scores:
        shown = _pick_examples(self._labelled(split)) if examples else set()

        def score(entry: Entry) -> list[SlideScore]:
            case, gallery = self._case(entry), Gallery() if entry.name in shown else None
            with self._scorer.opened(entry, model) as (clean, truth):
                tally = self._scorer.tally(clean, truth, True, gallery)
                if model.card.validated_ranges:
                    tally.totals.update(warned=int(bool(assess(clean)[0])), examined=1)
                rows, predictors = [SlideScore.of(case, tally)], [clean]
                for stress, severity, how in self._simulations(entry, split) if stressed else ():
                    predictors.append(simulated(clean, how))
                    tally = self._scorer.tally(predictors[-1], truth, False)
                    rows.append(
                        SlideScore.of(case._replace(stress=stress, severity=severity), tally)
                    )
                for row, one in zip(rows, predictors, strict=True):
                    if profiles is not None:
                        profiles[row.case.domain].append(profile(one))
            if gallery and examples:
                gallery.save(example_folder(examples, entry.name))
            return rows

        return Scores(
            task_of(model.card), [row for rows in self._each(split, score) for row in rows]
        )

    def compare_rescans(self, model: Model, alignments: Mapping[str, Alignment]) -> list[Overlap]:
        sections = (
            one for one in by_section(self.entries) if len(one) > 1 and one[0].split != "train"
        )
        entries = [
            replace(scan, annotation=None, label=None) for scans in sections for scan in scans
        ]
        (evidence,) = gather_evidence(entries, [model], alignments=alignments)
        if errors := [slide.error for slide in evidence.slides if slide.error]:
            raise CheckError(errors[0])
        overlaps = (slide.overlap for slide in evidence.slides if slide.overlap)
        return [one._replace(seed=self.seed, fold=self.fold) for one in overlaps]

    def _raw_histogram(self, model: Model) -> Counts:
        def histogram(entry: Entry) -> Counts:
            with self._scorer.opened(entry, model) as (predictor, truth):
                return np.asarray(self._scorer.tally(predictor, truth, False).histograms[0])

        return np.asarray(sum(self._each("val", histogram)), float)

    def _each(self, split: Split, work: Callable[[Entry], T]) -> Iterator[T]:
        entries = self._labelled(split)
        with progress(f"Scoring {split}", len(entries)) as advance:
            for result in in_threads(work, entries):
                yield result
                advance()

    @property
    def _scorer(self) -> Scorer:
        return Scorer(self.params.labels, self.params.tile, self.params.evaluate.match_um)

    def _labelled(self, split: Split) -> list[Entry]:
        return [entry for entry in self.entries if entry.split == split and entry.has_labels]

    def _case(self, entry: Entry) -> Case:
        place = str(entry.patient), str(entry.domain), str(entry.split)
        return Case(entry.name, *place, seed=self.seed, fold=self.fold)

    def _simulations(self, entry: Entry, split: Split) -> Iterator[tuple[str, int, Simulation]]:
        settings = self.params.evaluate
        if (
            split == "val"
            or settings.stress_domains is None
            or entry.domain in settings.stress_domains
        ):
            for stress in dict.fromkeys(settings.stress):
                for severity in sorted(set(settings.severities)):
                    yield stress, severity, SIMULATIONS[split][stress][severity - 1]

    def _require_stress_domains(self) -> None:
        tested = (entry for entry in self.entries if "test" in (entry.split, *entry.splits))
        domains = {str(entry.domain) for entry in tested}
        if unknown := set(self.params.evaluate.stress_domains or ()) - domains:
            raise SettingsError(
                f"evaluate.stress_domains in params.yaml names {', '.join(sorted(unknown))}, but "
                f"the test domains are {', '.join(sorted(domains))}. Name those, or set it to null."
            )


def _domains_held(val: Scores) -> set[str]:
    """Return the validation domains in which the model kept its score."""
    domains = val.domains("val")
    scores = {name: one.value(val.task.result_metric) for name, one in domains.items()}
    sources = {name: one.rows[0].case.source for name, one in domains.items()}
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
