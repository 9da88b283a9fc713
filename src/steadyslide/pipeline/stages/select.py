"""The stage `select`."""

import pandas as pd

from steadyslide.core.files import write_json
from steadyslide.core.metrics import TITLES
from steadyslide.evaluation.bootstrap import Metrics
from steadyslide.evaluation.selection import (
    TUTORIAL,
    choose,
    controls,
    differences,
    worst_validation_score,
)
from steadyslide.evaluation.summary import cross_validation, summarise
from steadyslide.models.bundle import load_bundle
from steadyslide.pipeline.former_runs import remove_former_runs
from steadyslide.pipeline.project import RECORD, Project
from steadyslide.pipeline.scores import METRICS, read_scores, scores_by_run


def select(project: Project) -> str:
    params, scores = project.params, scores_by_run(project)
    remove_former_runs(project)
    best, seed = choose(scores, params.select_by, params.evaluate.select_on)

    def summary(table: pd.DataFrame) -> Metrics:
        folds = {"cross_validation": cross_validation(table)} if params.folds > 1 else {}
        worst = round(worst_validation_score(table, params.select_by, params.evaluate.select_on), 6)
        return {"val_worst": worst, **summarise(table), **folds}

    def describe(name: str) -> Metrics:
        run, rivals = params.runs[name], controls(name, params.runs)
        if name == best and TUTORIAL in params.runs.keys() - {name, *rivals}:
            rivals.append(TUTORIAL)
        return {
            **run.model_dump(exclude={"train", "post_processing"}),
            "kind": run.kind,
            "seeds": params.train_for(name).seeds,
            "budget": _budget(project, name),
            **summary(scores[name]),
            "against": {rival: differences(scores[name], scores[rival]) for rival in rivals},
        }

    runs = {name: describe(name) for name in params.runs}
    darkness = summary(read_scores(project, project.baseline))
    folder = project.evaluated(project.shipped(best, seed))
    load_bundle(folder).save(project.best)
    chosen = {"best": best, "seed": seed, "selected_by": params.select_by}
    write_json(project.comparison, chosen | {"runs": runs, "darkness": darkness})
    metrics = project.read(folder / METRICS)
    metrics |= _headlines(metrics) | {"runs": {name: _headlines(run) for name, run in runs.items()}}
    if params.folds > 1:
        metrics["cross_validation"] = _headline(runs[best]["cross_validation"]["pooled"])
    write_json(project.metrics, metrics)
    title = TITLES[params.select_by]
    return f"Chose {best} (seed {seed}) by its worst validation {title}: {project.best}"


def _headlines(run: Metrics) -> Metrics:
    found = {"val_worst": run["val_worst"]}
    for split in ("val", "test"):
        for domain, scores in run[split].items():
            group = f"{split}_simulated" if scores["simulated"] else split
            found.setdefault(group, {})[domain] = _headline(scores)
    return found


def _headline(scores: Metrics) -> Metrics:
    keys = [name + end for name in TITLES for end in ("", "_low", "_high")]
    return {key: scores[key] for key in keys if key in scores}


def _budget(project: Project, run: str) -> Metrics:
    """Return what training one of a run's networks took."""
    settings = project.params.train_for(run)
    records = [project.read(project.trained(one) / RECORD) for one in project.replicates(run)]
    spent = pd.DataFrame(record["history"][-1] for record in records).mean()
    return {
        "network": settings.network,
        "pretrained": settings.weights is not None,
        "steps": round(spent.steps),
        "batch_size": settings.batch_size,
        "patch": settings.patch or project.params.tile.size,
        "seconds": round(spent.seconds),
    }
