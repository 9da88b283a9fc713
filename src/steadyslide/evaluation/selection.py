"""Choosing the best run on validation, and comparing it with its controls on test."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from steadyslide.evaluation import metrics
from steadyslide.evaluation.summary import Metrics, by_domain, estimate, pooled_histogram
from steadyslide.settings.training import RunSettings


def worst_validation_score(scores: pd.DataFrame, metric: str) -> float:
    """Return the lowest score of any validation domain; a simulated one averages its severities."""
    values: dict[Any, list[float]] = {}
    val = scores[scores.split == "val"]
    for (source, stress, *_), rows in val.groupby(["source", "stress", "severity", "seed"]):
        counts = pooled_histogram(rows)
        if counts.sum(1).all():  # a domain with one class can't rank anything
            f1 = metrics.f1(rows.tp.sum(), rows.fp.sum(), rows.fn.sum())
            value = metrics.auc(counts) if metric == "auc" else f1
            values.setdefault((source, stress), []).append(float(value))
    if not values and val.source.nunique() > 1:
        return worst_validation_score(val.assign(source=""), metric)
    return min((float(np.mean(severities)) for severities in values.values()), default=0.0)


def choose(scores: Mapping[str, pd.DataFrame], metric: str) -> tuple[str, int]:
    """Return the run that is best over its seeds, and its best seed."""
    run = max(scores, key=lambda name: worst_validation_score(scores[name], metric))
    seeds = scores[run].groupby("seed")
    ranked = {int(rows.seed.iloc[0]): worst_validation_score(rows, metric) for _, rows in seeds}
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
    result = {}
    for domain, rows in by_domain(scores, "test").items():
        ours, theirs = estimate(rows), estimate(controls_by_domain[domain])
        auc, f1 = ours["auc"] - theirs["auc"], ours["f1"] - theirs["f1"]
        result[domain] = auc.named("auc") | f1.named("f1")
    return result
