"""Metrics by domain and by run, as the stages store them."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from pydantic import BaseModel, Field

from steadyslide.core import metrics
from steadyslide.evaluation.scores import Estimate, Scores, number

_SLIDES_AT_ONCE = 500
_SHARES = {
    "annotated_as_background": ("annotated_as_background", "annotated"),
    "glass_called_target": ("glass_called", "glass"),
    "out_of_domain": ("warned", "examined"),
}


class Result(BaseModel, frozen=True, serialize_by_alias=True):
    pass


class Interval(NamedTuple):
    value: float | None
    low: float | None
    high: float | None

    @property
    def significance(self) -> str:
        """Of a paired difference: better, worse or unclear."""
        if self.low is None or self.high is None or self.low <= 0 <= self.high:
            return "unclear"
        return "better" if self.low > 0 else "worse"


class Metrics(Result, frozen=True, extra="allow"):
    """Each metric stands under its name, beside NAME_low and NAME_high. Tasks choose them."""

    @classmethod
    def of(cls, estimates: Mapping[str, Estimate], **fields: Any) -> Self:
        named = (one.named(name) for name, one in estimates.items())
        return cls(**{key: value for one in named for key, value in one.items()}, **fields)

    def __contains__(self, name: str) -> bool:
        return name in (self.model_extra or {})

    def __getitem__(self, name: str) -> Interval:
        known = self.model_extra or {}
        return Interval(*(known.get(name + end) for end in ("", "_low", "_high")))

    def describe(self, names: Sequence[str]) -> str:
        return " / ".join("–" if (one := self[m].value) is None else f"{one:.3f}" for m in names)

    def headline(self) -> dict[str, float | None]:
        keys = (
            name + end for name in metrics.TITLES if name in self for end in ("", "_low", "_high")
        )
        return {key: getattr(self, key) for key in keys}


class Simulated(Result, frozen=True):
    source: str = Field(alias="from")
    stress: str
    severity: int


class DomainResult(Metrics, frozen=True):
    unit: str
    counts: list[list[int]]  # the confusion matrix, with truth by row
    by_target: dict[str, list[float | None]] = {}
    slides: int
    patients: int
    simulated: Simulated | None


Domains = dict[str, DomainResult]


class Agreement(Result, frozen=True):
    """A domain against its reference. What would divide by nothing is None."""

    dice: float | None
    area_change: float | None
    count_change: float | None
    references: list[str]
    sections: int
    reference_share: float | None  # of the tissue that is the target
    share: float | None
    reference_area_mm2: float | None
    area_mm2: float | None
    reference_count: int | None
    count: int | None

    def describe(self) -> str:
        change = self.area_change if self.count is None else self.count_change
        return "–" if self.dice is None or change is None else f"{self.dice:.3f} / {change:.0%}"

    def headline(self) -> dict[str, Any]:
        keys = {"dice", "area_change", "count_change", "share", "reference_share"}
        return self.model_dump(include=keys, exclude_none=True)


class CrossValidation(Result, frozen=True):
    pooled: DomainResult
    folds: Domains


class Evaluation(Result, frozen=True):
    val_worst: float
    val: Domains
    test: Domains
    val_agreement: dict[str, Agreement] = {}  # of rescans, by domain
    test_agreement: dict[str, Agreement] = {}
    cross_validation: CrossValidation | None = Field(None, exclude_if=lambda one: one is None)

    def groups(self) -> Iterator[tuple[str, str, DomainResult]]:
        """Yield each domain's group, such as test_simulated, its name and its result."""
        for split, domains in (("val", self.val), ("test", self.test)):
            for name, result in domains.items():
                yield split + "_simulated" * bool(result.simulated), name, result


class ModelResult(Evaluation, frozen=True):
    """metrics.json of one network."""

    run: str
    seed: int
    model: str  # its bundle's digest
    threshold: float


class Budget(Result, frozen=True):
    """What training one of a run's networks took."""

    network: str
    pretrained: bool
    steps: int
    batch_size: int
    patch: int
    seconds: int


class RunResult(Evaluation, frozen=True):
    kind: str
    alpha: float
    distortion: str
    supervise: str
    only: str | None
    local: bool
    control: bool = False
    seeds: list[int]
    budget: Budget
    against: dict[str, dict[str, Metrics]]  # paired differences, by control and test domain


class Comparison(Result, frozen=True):
    """comparison.json."""

    best: str
    seed: int
    selected_by: str
    runs: dict[str, RunResult]
    darkness: Evaluation

    @property
    def chosen(self) -> RunResult:
        return self.runs[self.best]


class SlideResult(NamedTuple):
    slide: str
    patient: str
    split: str
    domain: str
    auc: float | None
    f1: float | None
    accuracy: float | None
    true: int  # how much target it has, and was given, in what is scored
    predicted: int


def slide_results(scores: Scores) -> Iterator[SlideResult]:
    has_many = scores.confusions.sum((1, 2)).max() > 1  # a single tile has no AUC
    for start in range(0, len(scores), _SLIDES_AT_ONCE):
        part = Scores(scores.task, scores.rows[start : start + _SLIDES_AT_ONCE])
        pooled = part.pooled(np.eye(len(part)), range(len(part)))
        each = scores.task.scores(pooled) if has_many else pooled.of_targets()
        columns = [number(each.get(m, each["auc"])) for m in ("auc", "f1", "accuracy")]
        amounts = (one.sum(1).astype(int).tolist() for one in (pooled.true, pooled.predicted))
        for (case, *_), *values in zip(part.rows, *columns, *amounts, strict=True):
            yield SlideResult(case.slide, case.patient, case.split, case.domain, *values)


def by_slide(scores: Scores, metric: str) -> list[float]:
    """Return each slide's mean over the seeds, where it has the metric."""
    values: dict[str, list[float]] = {}
    for row in slide_results(scores):
        if (value := getattr(row, metric)) is not None:
            values.setdefault(row.slide, []).append(value)
    return [float(np.mean(seeds)) for seeds in values.values()]


def domain_result(scores: Scores) -> DomainResult:
    cases, counts = [row.case for row in scores.rows], scores.confusions.sum(0)
    first, aucs = cases[0], by_slide(scores, "auc")
    shares = {
        name: number(
            metrics.ratio(*(sum(row.totals.get(key, 0) for row in scores.rows) for key in keys))
        )
        for name, keys in _SHARES.items()
    }
    how = {"from": first.source, "stress": first.stress, "severity": first.severity}
    return DomainResult.of(
        scores.estimates,
        **shares,
        slide_auc_mean=number(np.mean(aucs)) if aucs else None,
        slide_auc_sd=number(np.std(aucs, ddof=1)) if len(aucs) > 1 else None,
        unit=scores.task.unit,
        counts=counts.tolist(),
        by_target={name: number(each) for name, each in metrics.by_target(counts).items()},
        slides=len({case.slide for case in cases}),
        patients=len({case.patient for case in cases}),
        simulated=how if first.stress else None,
    )


def domain_results(scores: Scores, split: str = "test") -> Domains:
    return {name: domain_result(one) for name, one in scores.domains(split).items()}


def cross_validation(scores: Scores) -> CrossValidation:
    """Return the metrics over the real slides that test in one fold, pooled and fold by fold."""
    real = scores.where(lambda case: case.split == "test" and not case.stress)
    slides = real.grouped(lambda case: case.slide)
    real = real.where(
        lambda case: all(row.case.fold == case.fold for row in slides[case.slide].rows)
    )
    folds = {str(n): domain_result(one) for n, one in real.grouped(lambda case: case.fold).items()}
    return CrossValidation(pooled=domain_result(real), folds=folds)


def real_domains(domains: Domains) -> list[str]:
    return [name for name, result in domains.items() if not result.simulated]


def moderate_domains(domains: Domains) -> dict[str, Simulated]:
    """Return the simulated domains of the middle severity, of those that were run."""
    simulated = {name: one.simulated for name, one in domains.items() if one.simulated}
    run = sorted({how.severity for how in simulated.values()})
    return {name: how for name, how in simulated.items() if how.severity == run[len(run) // 2]}


def collapses(domains: Domains, metric: str) -> dict[str, tuple[float, float]]:
    """Return the clean and the simulated score of each moderate domain with under half of it."""
    both = {
        name: (domains[how.source][metric].value or 0, domains[name][metric].value or 0)
        for name, how in moderate_domains(domains).items()
    }
    return {name: (clean, score) for name, (clean, score) in both.items() if score < clean / 2}
