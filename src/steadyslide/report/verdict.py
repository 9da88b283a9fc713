"""The report's opening sentences: which run, by how much, and whether that is real."""

from collections.abc import Sequence

from steadyslide.core.metrics import TITLES
from steadyslide.evaluation.results import (
    Comparison,
    RunResult,
    collapses,
    moderate_domains,
    real_domains,
)
from steadyslide.evaluation.scores import MIN_PATIENTS
from steadyslide.tasks.base import Task


def verdict(comparison: Comparison, task: Task) -> list[str]:
    runs, best, chosen = comparison.runs, comparison.best, comparison.chosen
    by = f"{TITLES[comparison.selected_by]} in its worst validation domain ({chosen.val_worst:.3f})"
    by += " and agreement on validation's rescans, together" * bool(chosen.val_agreement)
    sentences = [
        f"The run “{best}” was chosen, for the best {by}. {_reached(chosen, task.metrics)}"
    ]
    if collapsed := collapses(chosen.test, task.result_metric):
        falls = "; ".join(f"{d}, from {a:.3f} to {b:.3f}" for d, (a, b) in collapsed.items())
        sentences.append(f"It collapses, to under half of its score, in {falls}.")
    stability = [name for name, run in runs.items() if run.kind == "stability"]
    best_stability = max(stability, key=lambda name: runs[name].val_worst, default=best)
    for name in dict.fromkeys([best, best_stability]):
        sentences += [_against(name, other, runs, task.metrics[0]) for other in runs[name].against]
    if stability and sum(not runs[other].control for other in runs[best_stability].against) < 2:
        sentences.append(
            f"“{best_stability}” lacks a plain run, or an augmentation-only run with the same "
            "distortion, so these results can't credit the stability term. Add one to runs."
        )
    if len(chosen.seeds) == 1:
        sentences.append(
            "With one seed, intervals cover the choice of patients but not the luck of training. "
            "Add seeds in train.seeds before you rely on a small difference."
        )
    return sentences


def _reached(run: RunResult, metrics: Sequence[str]) -> str:
    test, first = run.test, metrics[0]
    scored = [name for name in real_domains(test) if test[name][first].value is not None]
    if run.cross_validation:
        scores, count = run.cross_validation.pooled, len(run.cross_validation.folds)
        where = f"Over {count} folds" if count > 1 else "In the one fold that was run"
    elif scored:
        name = min(scored, key=lambda name: test[name][first].value or 0)
        which = "its weakest test domain" if len(scored) > 1 else "the test domain"
        scores, where = test[name], f"In {which}, {name}"
    else:
        return f"No test domain holds every class, so it has no test {TITLES[first]}."
    reached = [f"{TITLES[m]} {scores[m].value:.3f}" for m in metrics if scores[m].value is not None]
    return f"{where}, it reaches {', '.join(reached)}."


def _against(name: str, control: str, runs: dict[str, RunResult], metric: str) -> str:
    test, differences = runs[name].test, runs[name].against[control]
    known = {d: one[metric] for d, one in differences.items() if one[metric].value is not None}
    shown = [domain for domain in real_domains(test) if domain in known]
    # Of the simulated domains, the one that is hardest on the control.
    moderate = [domain for domain in moderate_domains(test) if domain in known]
    shown += sorted(moderate, key=lambda domain: runs[control].test[domain][metric].value or 0)[:1]
    parts = []
    for domain in shown:
        remark = " (may be chance)" if known[domain].significance == "unclear" else " (real)"
        parts.append(
            f"{known[domain].value:+.3f} in {domain}" + remark * (known[domain].low is not None)
        )
    amounts = ", ".join(parts) or "nothing"
    sentence = f"Against “{control}”, the {TITLES[metric]} of “{name}” differs by {amounts}."
    if any(known[domain].low is None for domain in shown):
        sentence += f" With under {MIN_PATIENTS} patients, there is no telling that from chance."
    return sentence
