"""The stage `select`."""

import shutil

from steadyslide.evaluation.selection import choose, controls, differences, worst_validation_score
from steadyslide.evaluation.summary import real_domains, summarise
from steadyslide.files import write_json
from steadyslide.inference.bundle import CARD, load_bundle
from steadyslide.pipeline.project import Project
from steadyslide.pipeline.scores import METRICS, read_scores, scores_by_run

_HEADLINE = ("auc", "auc_low", "auc_high", "f1", "f1_low", "f1_high")


def select(project: Project) -> str:
    params, scores = project.params, scores_by_run(project)
    _remove_former_runs(project)
    metric = params.evaluate.select_by
    best, seed = choose(scores, metric)
    darkness = read_scores(project, project.baseline)
    comparison = {
        "best": best,
        "seed": seed,
        "selected_by": metric,
        "runs": {
            name: {
                **run.model_dump(exclude={"train"}),
                "kind": run.kind,
                "seeds": params.train_for(name).seeds,
                "val_worst": round(worst_validation_score(scores[name], metric), 6),
                **summarise(scores[name]),
                "against": {
                    control: differences(scores[name], scores[control])
                    for control in controls(name, params.runs)
                },
            }
            for name, run in params.runs.items()
        },
        "darkness": {
            "val_worst": round(worst_validation_score(darkness, metric), 6),
            **summarise(darkness),
        },
    }
    folder = project.evaluated(best, seed)
    load_bundle(folder).save(project.best)
    write_json(project.comparison, comparison)
    metrics = project.read(folder / METRICS)
    for split in ("val", "test"):
        metrics[split] = {
            domain: {name: metrics[split][domain][name] for name in _HEADLINE}
            for domain in real_domains(metrics[split])
        }
    write_json(project.metrics, metrics)
    return f"Chose {best} (seed {seed}) by its worst validation {metric.upper()}: {project.best}"


def _remove_former_runs(project: Project) -> None:
    """DVC neither deletes nor pushes a removed run's outputs, so they'd make clones stale."""
    runs = project.params.runs
    for folder in (*project.models.glob("trained/*"), *project.models.glob("evaluated/*")):
        if folder.name not in runs and any(folder.glob(f"seed-*/{CARD}")):
            shutil.rmtree(folder)
    for table in (*project.reports.glob("curves/*.csv"), *project.reports.glob("roc/*.csv")):
        if table.stem not in runs:
            table.unlink()
