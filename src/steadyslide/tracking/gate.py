"""The release gate's rules for scores: against floors, and against the champion."""

from collections.abc import Collection, Iterator, Mapping, Sequence

import numpy as np

from steadyslide.core.metrics import TITLES
from steadyslide.evaluation.results import (
    Agreement,
    DomainResult,
    Domains,
    Metrics,
    collapses,
    real_domains,
)
from steadyslide.evaluation.scores import MIN_PATIENTS, Estimate
from steadyslide.evaluation.verdicts import by_rescans
from steadyslide.settings.evaluation import GateSettings
from steadyslide.tasks.base import Task
from steadyslide.tracking.verdict import Finding

EVERY_REAL_DOMAIN = "*"
_UNSURE = "it is not shown to hold on every scanner"


def gated_domains(settings: GateSettings, test: Domains) -> list[str]:
    """A result's floor for "*" adds none: a domain that only reports stays so."""
    named = [name for name in settings.result.floors if name != EVERY_REAL_DOMAIN]
    return list(dict.fromkeys([*_by_domain(settings.floors, test), *named]))


def check_floors(settings: GateSettings, test: Domains, metric: str = "auc") -> list[Finding]:
    floors = _by_domain(settings.floors, test)
    if not floors:
        return [Finding("Floors", False, "No test domain is gated. Name some in gate.floors.")]
    return [_floor(settings, test, domain, metric, floor) for domain, floor in floors.items()]


def check_results(settings: GateSettings, test: Domains, metric: str) -> Iterator[Finding]:
    """Check the mask, points or votes, which AUC can't see."""
    floors = _by_domain(settings.result.floors, test)
    for domain in gated_domains(settings, test):
        if domain in floors:
            yield _floor(settings, test, domain, metric, floors[domain])
        elif domain in test and (trivial := test[domain][f"{metric}_all_target"].value) is not None:
            value = test[domain][metric].value or 0
            detail = f"{value:.4f}; it must beat {trivial:.4f}, from calling everything one class"
            yield Finding(f"{TITLES[metric]} in {domain}", value > trivial, detail)
        if domain in test:
            yield _amount(settings, domain, test[domain])


def check_rescans(settings: GateSettings, found: Mapping[str, Agreement]) -> Iterator[Finding]:
    rules = settings.rescans
    for domain in found if rules.domains is None else rules.domains:
        check = f"Agreement in {domain}"
        if domain not in found:
            yield Finding(
                check, False, f"No rescan of it tests; only of {', '.join(found) or 'none'}."
            )
            continue
        word, reason = by_rescans(found[domain], settings.bounds)
        passed = word == "holds" or (word != "fails" and rules.blocks == "fails")
        yield Finding(check, passed, f"{word}: {reason}", "" if word == "holds" else _UNSURE)


def check_classes(test: Domains, classes: Sequence[str]) -> Finding:
    called = np.sum([test[domain].counts for domain in real_domains(test)], (0, 1))
    never = [name for name, count in zip(classes[1:], called[1:], strict=True) if not count]
    detail = f"It never predicts {', '.join(never)} on the test slides." if never else ""
    return Finding("Every class", not never, detail)


def check_collapses(
    test: Domains, metric: str, held_by_champion: Collection[str] = ()
) -> Iterator[Finding]:
    for domain, (clean, score) in collapses(test, metric).items():
        is_new = domain in held_by_champion
        detail = f"{TITLES[metric]} collapses from {clean:.4f} to {score:.4f}"
        detail += "; the champion's doesn't." if is_new else "."
        yield Finding(f"Steady in {domain}", not is_new, detail, f"it collapses in {domain}")


def check_drops(
    settings: GateSettings,
    task: Task,
    check: str,
    ours: Mapping[str, Estimate],
    theirs: Mapping[str, Estimate],
) -> Iterator[Finding]:
    """Compare two models' estimates from the same slides."""
    allowed = (
        2 * settings.max_drop if settings.result.max_drop is None else settings.result.max_drop
    )
    limits = dict.fromkeys([task.metrics[0], task.result_metric, "object_f1"], allowed)
    limits |= {task.metrics[0]: settings.max_drop, "amount_factor": settings.amount.max_rise}
    for metric in (metric for metric in limits if metric in ours and metric in theirs):
        title = TITLES.get(metric, "The amount's factor of error")
        change, low, high = Metrics.of({metric: ours[metric] - theirs[metric]})[metric]
        if change is None:
            yield Finding(check, False, f"{title}: the two can't both be scored there.")
            continue
        span = "" if low is None else f", {low:+.4f} to {high:+.4f}"
        loss, way = (change, "rise") if metric == "amount_factor" else (-change, "drop")
        detail = (
            f"{title} {theirs[metric].value:.4f} → {ours[metric].value:.4f} "
            f"({change:+.4f}{span}); it may {way} by {limits[metric]:g}"
        )
        yield Finding(check, loss <= limits[metric], detail)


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
    value = test[domain][metric].low if settings.lower_bound else test[domain][metric].value
    if value is None:
        needs = f" and {MIN_PATIENTS} patients" if settings.lower_bound else ""
        return Finding(check, False, f"It has no score: that takes every class{needs} there.")
    what = "lower bound " if settings.lower_bound else ""
    return Finding(check, value >= floor, f"{what}{value:.4f}; the floor is {floor:g}")


def _amount(settings: GateSettings, domain: str, scores: DomainResult) -> Finding:
    value, _, high = scores["amount_factor"]
    factor, limit = (settings.lower_bound and high) or value or 1, settings.amount.max_factor
    ratios = [
        f"{TITLES[name]} {scores[name].value:.2f}; "
        for name in ("area_ratio", "count_ratio")
        if scores[name].value is not None
    ]
    detail = f"{''.join(ratios)}off by a factor of {factor:.2f} at worst, and may be by {limit:g}"
    return Finding(f"Amount in {domain}", factor <= limit, detail)
