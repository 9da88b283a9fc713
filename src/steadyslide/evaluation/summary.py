"""From scores per slide to metrics per domain, with 95% intervals by bootstrap over patients.

A table of scores may hold several seeds. Its metrics are then their mean, and the bootstrap
draws seeds as well as patients.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from steadyslide.evaluation import metrics
from steadyslide.evaluation.metrics import Counts, Values

Metrics = dict[str, Any]

MIN_PATIENTS = 5  # with fewer, a bootstrap interval is far too narrow
_RESAMPLES = 1000


def pooled_histogram(scores: pd.DataFrame) -> Counts:
    return np.asarray(np.sum(list(scores.histogram), axis=0)).reshape(2, -1)


def slide_metrics(scores: pd.DataFrame) -> pd.DataFrame:
    counts = np.stack(list(scores.histogram)).reshape(len(scores), 2, -1)
    names = scores[["slide", "patient", "split", "domain", "stress", "seed"]]
    return names.assign(auc=metrics.auc(counts), f1=metrics.f1(scores.tp, scores.fp, scores.fn))


@dataclass(frozen=True)
class Estimate:
    value: float
    resampled: Values | None  # estimates from the same patients use the same draws

    def __sub__(self, other: "Estimate") -> "Estimate":
        if self.resampled is None or other.resampled is None:
            return Estimate(self.value - other.value, None)
        return Estimate(self.value - other.value, self.resampled - other.resampled)

    def named(self, name: str) -> Metrics:
        low = high = np.nan
        if self.resampled is not None and not np.isnan(self.resampled).all():
            low, high = np.nanpercentile(self.resampled, [2.5, 97.5])
        return {name: number(self.value), f"{name}_low": number(low), f"{name}_high": number(high)}


def estimate(scores: pd.DataFrame) -> dict[str, Estimate]:
    """Return AUC and F1 over the pooled cells of one domain's slides."""
    patients = pd.factorize(scores.patient, sort=True)[0]
    count = int(patients.max()) + 1
    rng = np.random.default_rng(0)
    resamples = _RESAMPLES if count >= MIN_PATIENTS else 0
    weights = np.vstack([np.ones(count), rng.multinomial(count, [1 / count] * count, resamples)])
    per_seed: dict[str, list[Values]] = {"auc": [], "f1": []}
    for rows in scores.groupby("seed").indices.values():
        seed, slide_weights = scores.iloc[rows], weights[:, patients[rows]]
        counts = slide_weights @ np.stack(list(seed.histogram))
        per_seed["auc"].append(metrics.auc(counts.reshape(len(weights), 2, -1)))
        per_seed["f1"].append(metrics.f1(*(slide_weights @ seed[["tp", "fp", "fn"]].to_numpy()).T))
    seeds = len(per_seed["auc"])
    shares = np.vstack([np.ones(seeds), rng.multinomial(seeds, [1 / seeds] * seeds, resamples)])
    means = {name: (shares.T * values).sum(0) / seeds for name, values in per_seed.items()}
    return {
        name: Estimate(mean[0], mean[1:] if resamples else None) for name, mean in means.items()
    }


def domain_metrics(scores: pd.DataFrame) -> Metrics:
    total = scores.select_dtypes("number").sum()
    target, other = total.tp + total.fn, total.tn + total.fp
    estimates, slide_auc = estimate(scores), slide_metrics(scores).groupby("slide").auc.mean()
    errors = [metrics.calibration_error(pooled_histogram(s)) for _, s in scores.groupby("seed")]
    first = scores.iloc[0]
    return {
        **estimates["auc"].named("auc"),
        **estimates["f1"].named("f1"),
        "f1_all_target": number(metrics.f1(target, other, 0)),
        "sensitivity": number(metrics.ratio(total.tp, target)),
        "specificity": number(metrics.ratio(total.tn, other)),
        "calibration_error": number(np.mean(errors)),
        "slide_auc_mean": number(slide_auc.mean()),
        "slide_auc_sd": number(slide_auc.std()),
        "annotated_as_background": number(
            metrics.ratio(total.annotated_as_background, total.annotated)
        ),
        "glass_called_target": number(metrics.ratio(total.glass_called, total.glass)),
        "out_of_domain": number(scores.warned.astype(float).mean()),
        "slides": scores.slide.nunique(),
        "patients": scores.patient.nunique(),
        "simulated": {"from": first.source, "stress": first.stress, "severity": int(first.severity)}
        if first.stress
        else None,
    }


def by_domain(scores: pd.DataFrame, split: str) -> dict[str, pd.DataFrame]:
    """Return each domain's scores, real domains first."""
    rows = scores[scores.split == split].sort_values(["stress", "source", "severity", "slide"])
    return {str(name): group for name, group in rows.groupby("domain", sort=False)}


def summarise(scores: pd.DataFrame) -> dict[str, dict[str, Metrics]]:
    return {
        split: {name: domain_metrics(rows) for name, rows in by_domain(scores, split).items()}
        for split in ("val", "test")
    }


def number(value: Any) -> float | None:
    """Return a value for JSON, which has no NaN."""
    return round(float(value), 6) if np.isfinite(value) else None


def real_domains(domains: Mapping[str, Metrics]) -> list[str]:
    return [name for name, scores in domains.items() if not scores["simulated"]]
