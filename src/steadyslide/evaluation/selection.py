"""Choosing the best run on validation, and comparing it with its controls on test."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from steadyslide.evaluation.agreement import agreement_by
from steadyslide.evaluation.results import Metrics, cross_validation, domain_results
from steadyslide.evaluation.scores import Scores
from steadyslide.settings.evaluation import EvaluateSettings
from steadyslide.settings.training import RunSettings
from steadyslide.tasks.base import Task

_COMPARED = ("auc", "f1", "precision", "sensitivity", "accuracy", "balanced_accuracy", "object_f1")


@dataclass(frozen=True)
class Criterion:
    metric: str
    with_simulated: bool = True

    @classmethod
    def of(cls, task: Task, settings: EvaluateSettings) -> "Criterion":
        metric = settings.select_by if settings.select_by in task.selectable else task.metrics[0]
        return cls(metric, settings.select_on == "all")

    def worst(self, scores: Scores) -> float:
        """Return the lowest score of any validation domain; a simulated one averages severities.

        Only the first fold counts, whose model ships: its test patients validate in other folds.
        """
        first = min(row.case.fold for row in scores.rows)
        val = scores.where(lambda case: (case.split, case.fold) == ("val", first))
        val = val.where(lambda case: self.with_simulated or not case.stress)
        by_domain = self._means(val.grouped(lambda case: (case.source, case.stress)))
        # Where no domain holds every class, they may do so together.
        return round(min(by_domain or self._means(val.grouped(lambda c: (c.stress,))) or [0]), 6)

    def rank(self, scores: Scores) -> float:
        """Rescans count as much as labels, so that neither can be given up for the other."""
        first = min(row.case.fold for row in scores.rows)
        val = (one for one in scores.overlaps if (one.split, one.fold) == ("val", first))
        # Each set of scanners counts once, however many domains it has.
        by_reference = agreement_by(val, lambda one: one.reference_domain).values()
        dice = [found.dice or 0 for found in by_reference]
        return (self.worst(scores) + fmean(dice)) / 2 if dice else self.worst(scores)

    def choose(self, scores: Mapping[str, Scores]) -> tuple[str, int]:
        """Return the run that is best over its seeds, and its best seed."""
        run = max(scores, key=lambda name: self.rank(scores[name]))
        seeds = sorted({row.case.seed for row in scores[run].rows})
        return run, max(seeds, key=lambda seed: self.rank(scores[run].of_seed(seed)))

    def summary(self, scores: Scores, has_folds: bool = False) -> dict[str, Any]:
        """Return the fields of an `Evaluation`."""
        return {
            "val_worst": self.worst(scores),
            "val": domain_results(scores, "val"),
            "test": domain_results(scores, "test"),
            "val_agreement": agreement_by(one for one in scores.overlaps if one.split == "val"),
            "test_agreement": agreement_by(one for one in scores.overlaps if one.split == "test"),
            "cross_validation": cross_validation(scores) if has_folds else None,
        }

    def _means(self, domains: Mapping[Any, Scores]) -> list[float]:
        levels = (one.grouped(lambda case: case.severity).values() for one in domains.values())
        values = ([one.value(self.metric) for one in each if _can_rank(one)] for each in levels)
        return [fmean(severities) for severities in values if severities]


def _can_rank(scores: Scores) -> bool:
    return math.isfinite(scores.value("sensitivity") + scores.value(scores.task.metrics[0]))


def controls(name: str, runs: Mapping[str, RunSettings]) -> list[str]:
    """Return the plain run and the augmentation-only run that a run is to be judged against."""
    run = runs[name]
    twin = run.model_dump(include={"distortion", "only", "local", "train"})
    found: dict[str, str] = {}
    for other_name, other in runs.items():
        is_plain = other.kind == "plain" and other.train == run.train
        is_twin = other.kind == "augmentation" and other.model_dump(include=set(twin)) == twin
        if (is_plain and run.kind != "plain") or (is_twin and run.kind == "stability"):
            found.setdefault(other.kind, other_name)
    return list(found.values())


def differences(scores: Scores, control: Scores) -> dict[str, Metrics]:
    """Return, per test domain, how much better a run is than a control on the same patients."""
    theirs = control.domains("test")
    return {
        domain: Metrics.of(
            {
                m: one - theirs[domain].estimates[m]
                for m, one in ours.estimates.items()
                if m in _COMPARED
            }
        )
        for domain, ours in scores.domains("test").items()
    }
