"""The report's opening sentences: which run, by how much, and whether that is real."""

from collections.abc import Mapping
from typing import Any

from steadyslide.evaluation.stress import MODERATE
from steadyslide.evaluation.summary import MIN_PATIENTS, Metrics, real_domains


def verdict(comparison: Mapping[str, Any]) -> list[str]:
    runs, best = comparison["runs"], comparison["best"]
    metric = comparison["selected_by"].upper()
    sentences = [
        f"The run “{best}” was chosen, for the best {metric} in its worst validation domain "
        f"({runs[best]['val_worst']:.3f}). {_weakest_domain(runs[best])}"
    ]
    stability = [name for name, run in runs.items() if run["kind"] == "stability"]
    best_stability = max(stability, key=lambda name: runs[name]["val_worst"], default=best)
    for name in dict.fromkeys([best, best_stability]):
        sentences += [_against(name, control, runs) for control in runs[name]["against"]]
    if stability and len(runs[best_stability]["against"]) < 2:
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


def _weakest_domain(run: Mapping[str, Any]) -> str:
    scored = [name for name in real_domains(run["test"]) if run["test"][name]["auc"] is not None]
    if not scored:
        return "No test domain holds both classes, so it has no test AUC."
    name = min(scored, key=lambda name: run["test"][name]["auc"])
    scores = run["test"][name]
    which = "its weakest test domain" if len(scored) > 1 else "the test domain"
    return f"In {which}, {name}, it reaches AUC {scores['auc']:.3f} and F1 {scores['f1']:.3f}."


def _against(name: str, control: str, runs: Mapping[str, Any]) -> str:
    test = runs[name]["test"]
    by_domain = {
        d: one for d, one in runs[name]["against"][control].items() if one["auc"] is not None
    }
    shown = [domain for domain in real_domains(test) if domain in by_domain]
    # Of the simulated domains, the one that is hardest on the control.
    moderate = [d for d in by_domain if (test[d]["simulated"] or {}).get("severity") == MODERATE]
    shown += sorted(moderate, key=lambda domain: runs[control]["test"][domain]["auc"])[:1]
    parts = []
    for domain in shown:
        difference = by_domain[domain]
        judgement = "may be chance" if significance(difference) == "unclear" else "real"
        known = difference["auc_low"] is not None
        parts.append(f"{difference['auc']:+.3f} in {domain}" + f" ({judgement})" * known)
    sentence = (
        f"Against “{control}”, the AUC of “{name}” differs by {', '.join(parts) or 'nothing'}."
    )
    if any(by_domain[domain]["auc_low"] is None for domain in shown):
        sentence += f" With under {MIN_PATIENTS} patients, there is no telling that from chance."
    return sentence
