"""From scores per slide to metrics per domain."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from steadyslide.core import metrics
from steadyslide.core.metrics import Counts, Values
from steadyslide.evaluation.bootstrap import Metrics, confusions, estimate, histograms, number

_SLIDES_AT_ONCE = 500


def pooled_histogram(scores: pd.DataFrame) -> Counts:
    """Return the target's histogram; of several classes, the sum of each against the rest."""
    layers = histograms(scores)[0]
    has_own = len(layers) > 1 and scores.unit.iloc[0] != "points"
    return np.asarray(layers[1:].sum(0) if has_own else layers[0])


def roc_curve(scores: pd.DataFrame) -> tuple[Values, Values] | None:
    """Return the curve whose area is the AUC of these scores, if they have one."""
    by_seed = [histograms(rows)[0] for _, rows in scores.groupby("seed")]
    is_points = scores.unit.iloc[0] == "points"
    layers = np.concatenate([h[:1] if is_points else metrics.class_layers(h) for h in by_seed])
    return metrics.mean_roc(layers) if layers.sum(-1).all() else None


def slide_metrics(scores: pd.DataFrame) -> pd.DataFrame:
    """Return each slide's scores, and how much target it has and was given, in what is scored."""
    parts = (scores[at : at + _SLIDES_AT_ONCE] for at in range(0, len(scores), _SLIDES_AT_ONCE))
    aucs = np.full(len(scores), np.nan)
    confusion = confusions(scores)
    if scores.unit.iloc[0] != "points" and confusion.sum((1, 2)).max() > 1:
        aucs = np.concatenate(
            [
                metrics.macro_auc(histograms(part, np.eye(len(part)), range(len(part))))
                for part in parts
            ]
        )
    return scores[["slide", "patient", "split", "domain", "stress", "seed"]].assign(
        auc=aucs,
        f1=metrics.of_targets(confusion)["f1"],
        accuracy=metrics.of_all_classes(confusion)["accuracy"],
        true=confusion[:, 1:].sum((1, 2)),
        predicted=confusion[:, :, 1:].sum((1, 2)),
    )


def domain_metrics(scores: pd.DataFrame) -> Metrics:
    total, first = scores.select_dtypes("number").sum(), scores.iloc[0]
    found: Metrics = {}
    for name, one in estimate(scores).items():
        found |= one.named(name)
    counts = confusions(scores).sum(0)
    if first.unit != "points":
        slide_auc = slide_metrics(scores).groupby("slide").auc.mean()
        errors = [metrics.calibration_error(pooled_histogram(s)) for _, s in scores.groupby("seed")]
        other, *targets = counts.sum(1)
        found |= {
            "f1_all_target": number(metrics.f1(targets[0], other, 0))
            if len(targets) == 1
            else None,
            "specificity": number(metrics.ratio(counts[0, 0], other)),
            "calibration_error": number(np.mean(errors)),
            "slide_auc_mean": number(slide_auc.mean()),
            "slide_auc_sd": number(slide_auc.std()),
        }
    if "close" in total:
        found["close_votes"] = number(metrics.ratio(total.close, counts.sum()))
        wrong = counts.sum() - counts.trace()
        found["errors_flagged"] = number(metrics.ratio(total.close_wrong, wrong))
    return found | {
        "unit": first.unit,
        "counts": counts.tolist(),
        "by_target": {name: number(each) for name, each in metrics.by_target(counts).items()},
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


def cross_validation(scores: pd.DataFrame) -> Metrics:
    """Return the metrics over the real slides that test in one fold, pooled and fold by fold."""
    real = scores[(scores.split == "test") & (scores.stress == "")]
    real = real[real.groupby("slide").fold.transform("nunique") == 1]
    folds = {str(fold): domain_metrics(rows) for fold, rows in real.groupby("fold")}
    return {"pooled": domain_metrics(real), "folds": folds}


def real_domains(domains: Mapping[str, Metrics]) -> list[str]:
    return [name for name, scores in domains.items() if not scores["simulated"]]


def moderate_domains(domains: Mapping[str, Metrics]) -> list[str]:
    """Return the simulated domains of the middle severity, of those that were run."""
    levels = {
        name: one["simulated"]["severity"] for name, one in domains.items() if one["simulated"]
    }
    run = sorted(set(levels.values()))
    return [name for name, level in levels.items() if level == run[len(run) // 2]]


def result_metric(unit: str) -> str:
    """Name the score of the result as it ships: thresholded and post-processed."""
    return "accuracy" if unit == "images" else "f1"


def collapses(domains: Mapping[str, Metrics]) -> dict[str, tuple[float, float]]:
    """Return the clean and the simulated score of each moderate domain with under half of it."""
    found = {}
    for name in moderate_domains(domains):
        metric = result_metric(domains[name]["unit"])
        clean, score = domains[domains[name]["simulated"]["from"]][metric], domains[name][metric]
        if clean and (score or 0) < clean / 2:
            found[name] = clean, score or 0
    return found
