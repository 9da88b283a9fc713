"""The release gate's rules for scores: against floors, and against the champion."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from steadyslide.core import metrics
from steadyslide.core.metrics import TITLES
from steadyslide.evaluation.bootstrap import MIN_PATIENTS, Estimate, Metrics
from steadyslide.evaluation.summary import collapses, real_domains, result_metric
from steadyslide.settings.evaluation import GateSettings
from steadyslide.tracking.verdict import Finding

EVERY_REAL_DOMAIN = "*"
Domains = Mapping[str, Metrics]


def gated_domains(settings: GateSettings, test: Domains) -> list[str]:
    """A result's floor for "*" adds none: a domain that only reports stays so."""
    named = [name for name in settings.result.floors if name != EVERY_REAL_DOMAIN]
    return list(dict.fromkeys([*_by_domain(settings.floors, test), *named]))


def check_floors(settings: GateSettings, test: Domains, metric: str = "auc") -> list[Finding]:
    floors = _by_domain(settings.floors, test)
    if not floors:
        return [Finding("Floors", False, "No test domain is gated. Name some in gate.floors.")]
    return [_floor(settings, test, domain, metric, floor) for domain, floor in floors.items()]


def check_results(settings: GateSettings, test: Domains) -> Iterator[Finding]:
    """Judge the mask, points or votes, which AUC can't see."""
    floors = _by_domain(settings.result.floors, test)
    for domain in gated_domains(settings, test):
        scores = test.get(domain, {})
        metric = result_metric(scores.get("unit", ""))
        if domain in floors:
            yield _floor(settings, test, domain, metric, floors[domain])
        elif scores and scores["unit"] != "points":  # their floors are of F already
            yield _against_calling_all(domain, scores, metric)
        if scores:
            yield _amount(settings, domain, scores)


def check_classes(test: Domains, classes: Sequence[str]) -> Finding:
    called = np.sum([test[domain]["counts"] for domain in real_domains(test)], (0, 1))
    never = [name for name, count in zip(classes[1:], called[1:], strict=True) if not count]
    detail = f"It never predicts {', '.join(never)} on the test slides." if never else ""
    return Finding("Every class", not never, detail)


def check_collapses(test: Domains, held_by_champion: Collection[str] = ()) -> Iterator[Finding]:
    for domain, (clean, score) in collapses(test).items():
        title, is_new = TITLES[result_metric(test[domain]["unit"])], domain in held_by_champion
        detail = f"{title} collapses from {clean:.4f} to {score:.4f}"
        detail += "; the champion's doesn't." if is_new else "."
        yield Finding(f"Steady in {domain}", not is_new, detail, f"it collapses in {domain}")


def check_drops(
    settings: GateSettings,
    check: str,
    ours: Mapping[str, Estimate],
    theirs: Mapping[str, Estimate],
    first: str,
    result: str,
) -> Iterator[Finding]:
    """Compare two models' estimates from the same slides, by `first` and then by the result."""
    allowed = settings.result.max_drop
    drops = dict.fromkeys(
        [result, "object_f1"], 2 * settings.max_drop if allowed is None else allowed
    )
    drops = {first: settings.max_drop} | {m: drop for m, drop in drops.items() if m != first}
    for metric, limit in (drops | {"amount_factor": settings.amount.max_rise}).items():
        if metric not in ours or metric not in theirs:
            continue
        title = TITLES.get(metric, "The amount's factor of error")
        change = (ours[metric] - theirs[metric]).named("by")
        if change["by"] is None:
            yield Finding(check, False, f"{title}: the two can't both be scored there.")
            continue
        span = (
            change["by_low"] is not None
            and f", {change['by_low']:+.4f} to {change['by_high']:+.4f}"
        )
        loss, way = (change["by"], "rise") if metric == "amount_factor" else (-change["by"], "drop")
        detail = (
            f"{title} {theirs[metric].value:.4f} → {ours[metric].value:.4f} "
            f"({change['by']:+.4f}{span or ''}); it may {way} by {limit:g}"
        )
        yield Finding(check, loss <= limit, detail)


def _by_domain(floors: Mapping[str, float], test: Domains) -> dict[str, float]:
    named = dict(floors)
    if (floor := named.pop(EVERY_REAL_DOMAIN, None)) is not None:
        return dict.fromkeys(real_domains(test), floor) | named
    return named


def _floor(
    settings: GateSettings, test: Domains, domain: str, metric: str, floor: float
) -> Finding:
    check = f"{TITLES[metric]} in {domain}"
    if domain not in test:
        real = ", ".join(real_domains(test))
        return Finding(check, False, f"The test set has no such domain, only {real}.")
    value = test[domain][f"{metric}_low" if settings.lower_bound else metric]
    if value is None:
        needs = f" and {MIN_PATIENTS} patients" if settings.lower_bound else ""
        return Finding(check, False, f"It has no score: that takes every class{needs} there.")
    what = "lower bound " if settings.lower_bound else ""
    return Finding(check, value >= floor, f"{what}{value:.4f}; the floor is {floor:g}")


def _against_calling_all(domain: str, scores: Metrics, metric: str) -> Finding:
    true = np.sum(scores["counts"], 1)
    each = metrics.f1(true[1:], true.sum() - true[1:], 0)
    trivial = round(float(true.max() / true.sum() if metric == "accuracy" else each.mean()), 6)
    value = scores[metric] or 0
    detail = f"{value:.4f}; it must beat {trivial:.4f}, from calling everything one class"
    return Finding(f"{TITLES[metric]} in {domain}", value > trivial, detail)


def _amount(settings: GateSettings, domain: str, scores: Metrics) -> Finding:
    factor, limit = scores["amount_factor"], settings.amount.max_factor
    factor = (settings.lower_bound and scores["amount_factor_high"]) or factor
    ratios = [
        f"{TITLES[name]} {scores[name]:.2f}; "
        for name in ("area_ratio", "count_ratio")
        if scores.get(name) is not None
    ]
    detail = f"{''.join(ratios)}off by a factor of {factor:.2f} at worst, and may be by {limit:g}"
    return Finding(f"Amount in {domain}", factor <= limit, detail)
