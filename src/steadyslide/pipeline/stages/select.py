"""The stage `select`."""

from steadyslide.evaluation.selection import choose, controls, differences, worst_validation_score
from steadyslide.evaluation.summary import summarise
from steadyslide.files import write_json
from steadyslide.inference.bundle import load_bundle
from steadyslide.pipeline.project import Project
from steadyslide.pipeline.scores import METRICS, read_scores, scores_by_run

_HEADLINE = ("auc", "auc_low", "auc_high", "f1", "f1_low", "f1_high")


def select(project: Project) -> str:
    params, scores = project.params, scores_by_run(project)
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
            domain: {name: values[name] for name in _HEADLINE}
            for domain, values in metrics[split].items()
            if not values["simulated"]
        }
    write_json(project.metrics, metrics)
    return f"Chose {best} (seed {seed}) by its worst validation {metric.upper()}: {project.best}"
