"""Scores slide by slide, and their metrics, with 95% intervals by bootstrap over patients.

Slides of all folds are pooled. With several seeds, a metric is their mean, and the bootstrap
draws seeds as well as patients.
"""

import json
import math
import warnings
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
from scipy.sparse import csr_array

from steadyslide.core.files import drafting
from steadyslide.core.metrics import BINS, Counts, Values
from steadyslide.tasks.base import Task
from steadyslide.tasks.scoring import Pooled, Tally, histogram_count

K = TypeVar("K", str, int, tuple[Any, ...])

MIN_PATIENTS = 5  # with fewer, a bootstrap interval is far too narrow
_RESAMPLES = 1000


class Case(NamedTuple):
    """A slide as it is, or in a simulated domain, as one network saw it."""

    slide: str
    patient: str
    source: str  # its real domain
    split: str
    stress: str = ""
    severity: int = 0
    seed: int = 0
    fold: int = 0

    @property
    def domain(self) -> str:
        return self.source + (self.stress and f" simulated {self.stress} {self.severity}")


class SlideScore(NamedTuple):
    case: Case
    confusion: Counts
    bins: Counts  # those of the histograms that are in use: a single patch fills only one
    counts: Counts
    totals: dict[str, int]

    @classmethod
    def of(cls, case: Case, tally: Tally) -> "SlideScore":
        bins = np.flatnonzero(tally.histograms)
        return cls(case, tally.confusion, bins, tally.histograms.flat[bins], dict(tally.totals))


class Overlap(NamedTuple):
    """What a model found where a rescan and its reference overlap."""

    slide: str
    reference: str
    domain: str
    reference_domain: str
    split: str | None
    confusion: list[list[int]]  # cells, with the reference's class by row
    counts: list[list[int]] | None  # detections of each target: the reference's, then its own
    tissue_cells: int
    cell_mm2: float | None
    seed: int = 0
    fold: int = 0


@dataclass(frozen=True)
class Estimate:
    value: Any
    resampled: Values | None = None  # estimates from the same patients use the same draws

    def __sub__(self, other: "Estimate") -> "Estimate":
        if self.resampled is None or other.resampled is None:
            return Estimate(self.value - other.value)
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    def named(self, name: str) -> dict[str, Any]:
        low = high = self.value * np.nan
        if self.resampled is not None:
            with warnings.catch_warnings(action="ignore"):  # of a score that no draw has
                low, high = np.nanpercentile(self.resampled, [2.5, 97.5], axis=0)
        return {name: number(self.value), f"{name}_low": number(low), f"{name}_high": number(high)}


def number(value: Any) -> Any:
    """Return a value, or nested lists of them, for JSON, which has no NaN."""
    if np.ndim(value):
        return [number(one) for one in value]
    return round(float(value), 6) if np.isfinite(value) else None


@dataclass(frozen=True)
class Scores:
    task: Task
    rows: Sequence[SlideScore]
    overlaps: Sequence[Overlap] = ()  # of rescans; a part of the scores has none

    def __len__(self) -> int:
        return len(self.rows)

    def where(self, wanted: Callable[[Case], bool]) -> "Scores":
        return Scores(self.task, [row for row in self.rows if wanted(row.case)])

    def of_seed(self, seed: int) -> "Scores":
        overlaps = [one for one in self.overlaps if one.seed == seed]
        return Scores(self.task, self.where(lambda case: case.seed == seed).rows, overlaps)

    def grouped(self, key: Callable[[Case], K]) -> dict[K, "Scores"]:
        groups = defaultdict(list)
        for row in self.rows:
            groups[key(row.case)].append(row)
        return {name: Scores(self.task, groups[name]) for name in sorted(groups)}

    def domains(self, split: str) -> dict[str, "Scores"]:
        """Real domains come first. Each is made once, and so is its bootstrap."""
        found = (one for (own, *_), one in self._domains.items() if own == split)
        return {one.rows[0].case.domain: one for one in found}

    @cached_property
    def _domains(self) -> dict[tuple[Any, ...], "Scores"]:
        return self.grouped(lambda case: (case.split, case.stress, case.source, case.severity))

    @property
    def confusions(self) -> Counts:
        return np.stack([row.confusion for row in self.rows])

    def histograms(self) -> Counts:
        """Return the slides' summed histograms, for each seed."""
        return np.concatenate([one.pooled(np.ones((1, 1))).histograms() for one in self._seeds])

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        patients = sorted({row.case.patient for row in self.rows})
        resamples = _RESAMPLES if len(patients) >= MIN_PATIENTS else 0
        rng = np.random.default_rng(0)
        weights, shares = (_draws(rng, len(some), resamples) for some in (patients, self._seeds))
        means = self._means(weights, shares, {name: n for n, name in enumerate(patients)})
        return {
            name: Estimate(one[0], one[1:] if resamples else None) for name, one in means.items()
        }

    def value(self, metric: str) -> float:
        """Return a metric without its interval, which is much quicker."""
        return float(self._values[metric][0])

    @cached_property
    def _values(self) -> dict[str, Values]:
        return self._means(np.ones((1, 1)), np.ones((1, len(self._seeds))), {})

    def pooled(self, weights: Values, groups: Sequence[int] | None = None) -> Pooled:
        """Sum the slides, once for each row of weights on their groups; by default all are one."""
        owners = np.zeros(len(self), int) if groups is None else np.asarray(groups)
        classes = len(self.rows[0].confusion)

        def summed(by_slide: Counts) -> Values:
            by_group = np.zeros((weights.shape[1], *by_slide.shape[1:]))
            np.add.at(by_group, owners, by_slide)
            return np.tensordot(weights, by_group, 1)

        def histograms() -> Counts:
            _, _, bins, counts, _ = zip(*self.rows, strict=True)
            shape = histogram_count(classes), 2, BINS
            places = np.repeat(owners, list(map(len, bins))), np.concatenate(bins)
            by_group = csr_array(
                (np.concatenate(counts), places), (weights.shape[1], math.prod(shape))
            )
            return np.asarray(weights @ by_group).reshape(-1, *shape)

        def total(name: str) -> Values | None:
            known = all(name in row.totals for row in self.rows)
            return summed(np.array([row.totals[name] for row in self.rows])) if known else None

        return Pooled(summed(self.confusions), histograms, total)

    @cached_property
    def _seeds(self) -> list["Scores"]:
        return list(self.grouped(lambda case: case.seed).values())

    def _means(
        self, weights: Values, shares: Values, patients: dict[str, int]
    ) -> dict[str, Values]:
        by_seed = [
            self.task.scores(
                one.pooled(weights, [patients.get(r.case.patient, 0) for r in one.rows])
            )
            for one in self._seeds
        ]
        return {
            name: np.einsum("ds,sd...->d...", shares / len(by_seed), [one[name] for one in by_seed])
            for name in by_seed[0]
        }

    def save(self, path: Path) -> None:
        cases, confusions, bins, counts, totals = zip(*self.rows, strict=True)
        arrays = (
            np.stack(confusions),
            *map(np.concatenate, (bins, counts)),
            np.array([*map(len, bins)]),
        )
        with drafting(path) as draft:
            np.savez_compressed(draft, json.dumps([cases, totals, self.overlaps]).encode(), *arrays)

    @classmethod
    def load(cls, task: Task, paths: Iterable[Path]) -> "Scores":
        rows, overlaps = list[SlideScore](), list[Overlap]()
        for path in paths:
            with np.load(path) as stored:
                text, confusions, bins, counts, lengths = stored.values()
            cases, totals, own = json.loads(text.item())
            bins, counts = (np.split(one, lengths.cumsum()[:-1]) for one in (bins, counts))
            rows += map(SlideScore, map(Case._make, cases), confusions, bins, counts, totals)
            overlaps += map(Overlap._make, own)
        return cls(task, rows, overlaps)


def _draws(rng: np.random.Generator, count: int, resamples: int) -> Values:
    """The first row takes each once."""
    return np.vstack([np.ones(count), rng.multinomial(count, [1 / count] * count, resamples)])
