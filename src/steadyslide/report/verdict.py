"""The report's opening sentences: which run, by how much, and whether that is real."""

from collections.abc import Mapping, Sequence
from typing import Any

from steadyslide.core.metrics import TITLES
from steadyslide.evaluation.bootstrap import MIN_PATIENTS, Metrics
from steadyslide.evaluation.selection import TUTORIAL
from steadyslide.evaluation.summary import collapses, moderate_domains, real_domains


def verdict(comparison: Mapping[str, Any], metrics: Sequence[str]) -> list[str]:
    """Runs are compared by the first of `metrics`."""
    runs, best = comparison["runs"], comparison["best"]
    sentences = [
        f"The run “{best}” was chosen, for the best {TITLES[comparison['selected_by']]} in its "
        f"worst validation domain ({runs[best]['val_worst']:.3f}). {_reached(runs[best], metrics)}"
    ]
    if collapsed := collapses(runs[best]["test"]):
        falls = "; ".join(f"{d}, from {a:.3f} to {b:.3f}" for d, (a, b) in collapsed.items())
        sentences.append(f"It collapses, to under half of its score, in {falls}.")
    stability = [name for name, run in runs.items() if run["kind"] == "stability"]
    best_stability = max(stability, key=lambda name: runs[name]["val_worst"], default=best)
    for name in dict.fromkeys([best, best_stability]):
        sentences += [
            _against(name, control, runs, metrics[0]) for control in runs[name]["against"]
        ]
    if stability and len(runs[best_stability]["against"].keys() - {TUTORIAL}) < 2:
        sentences.append(
            f"“{best_stability}” lacks a plain run, or an augmentation-only run with the same "
            "distortion, so these results can't credit the stability term. Add one to runs."
        )
    if len(runs[best]["seeds"]) == 1:
        sentences.append(
            "With one seed, intervals cover the choice of patients but not the luck of training. "
            "Add seeds in train.seeds before you rely on a small difference."
        )
    return sentences


def significance(difference: Metrics, metric: str = "auc") -> str:
    """Return better, worse or unclear, by the 95% interval of a paired difference."""
    low, high = difference[f"{metric}_low"], difference[f"{metric}_high"]
    if low is None or low <= 0 <= high:
        return "unclear"
    return "better" if low > 0 else "worse"


def _reached(run: Mapping[str, Any], metrics: Sequence[str]) -> str:
    test, first = run["test"], metrics[0]
    scored = [name for name in real_domains(test) if test[name][first] is not None]
    if "cross_validation" in run:
        scores, count = run["cross_validation"]["pooled"], len(run["cross_validation"]["folds"])
        where = f"Over {count} folds" if count > 1 else "In the one fold that was run"
    elif scored:
        name = min(scored, key=lambda name: test[name][first])
        which = "its weakest test domain" if len(scored) > 1 else "the test domain"
        scores, where = test[name], f"In {which}, {name}"
    else:
        return f"No test domain holds every class, so it has no test {TITLES[first]}."
    reached = [f"{TITLES[m]} {scores[m]:.3f}" for m in metrics if scores[m] is not None]
    return f"{where}, it reaches {', '.join(reached)}."


def _against(name: str, control: str, runs: Mapping[str, Any], metric: str) -> str:
    test = runs[name]["test"]
    by_domain = {
        d: one for d, one in runs[name]["against"][control].items() if one[metric] is not None
    }
    shown = [domain for domain in real_domains(test) if domain in by_domain]
    # Of the simulated domains, the one that is hardest on the control.
    moderate = [domain for domain in moderate_domains(test) if domain in by_domain]
    shown += sorted(moderate, key=lambda domain: runs[control]["test"][domain][metric])[:1]
    parts = []
    for domain in shown:
        difference = by_domain[domain]
        judgement = "may be chance" if significance(difference, metric) == "unclear" else "real"
        known = difference[f"{metric}_low"] is not None
        parts.append(f"{difference[metric]:+.3f} in {domain}" + f" ({judgement})" * known)
    amounts = ", ".join(parts) or "nothing"
    sentence = f"Against “{control}”, the {TITLES[metric]} of “{name}” differs by {amounts}."
    if any(by_domain[domain][f"{metric}_low"] is None for domain in shown):
        sentence += f" With under {MIN_PATIENTS} patients, there is no telling that from chance."
    return sentence
