"""Choosing the best run on validation, and comparing it with its controls on test."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from steadyslide.evaluation.bootstrap import Metrics, confusions, estimate
from steadyslide.evaluation.summary import by_domain
from steadyslide.settings.training import RunSettings

TUTORIAL = "tutorial"  # the run with the paper's method, which the chosen one is compared with
_COMPARED = ("auc", "f1", "precision", "sensitivity", "accuracy", "balanced_accuracy", "object_f1")


def worst_validation_score(scores: pd.DataFrame, metric: str, on: str = "all") -> float:
    """Return the lowest score of any validation domain; a simulated one averages its severities.

    Only the first fold counts, whose model ships: its test patients validate in other folds.
    """
    values: dict[Any, list[float]] = {}
    val = scores[scores.split == "val"]
    val = val[(val.fold == val.fold.min()) & ((val.stress == "") | (on == "all"))]
    for (source, stress, *_), rows in val.groupby(["source", "stress", "severity", "seed"]):
        if _can_rank(rows):
            value = estimate(rows.assign(patient=""))[metric].value
            values.setdefault((source, stress), []).append(float(value))
    if not values and val.source.nunique() > 1:
        return worst_validation_score(val.assign(source=""), metric, on)
    return min((float(np.mean(severities)) for severities in values.values()), default=0.0)


def _can_rank(scores: pd.DataFrame) -> bool:
    """That takes every target, and two classes; points have no `other` to count."""
    true = confusions(scores).sum((0, 2))
    return bool(true[1:].all() and (scores.unit.iloc[0] == "points" or np.count_nonzero(true) > 1))


def choose(scores: Mapping[str, pd.DataFrame], metric: str, on: str = "all") -> tuple[str, int]:
    """Return the run that is best over its seeds, and its best seed."""
    run = max(scores, key=lambda name: worst_validation_score(scores[name], metric, on))
    seeds = scores[run].groupby("seed")
    ranked = {int(rows.seed.iloc[0]): worst_validation_score(rows, metric, on) for _, rows in seeds}
    return run, max(ranked, key=ranked.__getitem__)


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


def differences(scores: pd.DataFrame, control: pd.DataFrame) -> dict[str, Metrics]:
    """Return, per test domain, how much better a run is than a control on the same patients."""
    controls_by_domain = by_domain(control, "test")
    result: dict[str, Metrics] = {}
    for domain, rows in by_domain(scores, "test").items():
        ours, theirs = estimate(rows), estimate(controls_by_domain[domain])
        result[domain] = {}
        for name in filter(ours.__contains__, _COMPARED):
            result[domain] |= (ours[name] - theirs[name]).named(name)
    return result
