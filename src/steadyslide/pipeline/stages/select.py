"""The stage `select`."""

from statistics import fmean
from typing import Any

from steadyslide.core.files import write_json
from steadyslide.core.metrics import TITLES
from steadyslide.evaluation.results import Budget, Comparison, Evaluation, ModelResult, RunResult
from steadyslide.evaluation.selection import Criterion, controls, differences
from steadyslide.models.bundle import load_bundle
from steadyslide.pipeline.former_runs import remove_former_runs
from steadyslide.pipeline.project import METRICS, RECORD, Project
from steadyslide.pipeline.scores import read_scores, scores_by_run


def select(project: Project) -> str:
    params, scores = project.params, scores_by_run(project)
    criterion, has_folds = Criterion.of(project.task, params.evaluate), params.folds > 1
    remove_former_runs(project)
    best, seed = criterion.choose(scores)

    def describe(name: str) -> RunResult:
        run, rivals = params.runs[name], controls(name, params.runs)
        rivals += [
            other for other, its in params.runs.items() if its.control and other != name == best
        ]
        return RunResult(
            **run.model_dump(exclude={"train", "post_processing"}),
            **criterion.summary(scores[name], has_folds),
            kind=run.kind,
            seeds=params.train_for(name).seeds,
            budget=_budget(project, name),
            against={rival: differences(scores[name], scores[rival]) for rival in rivals},
        )

    runs = {name: describe(name) for name in params.runs}
    darkness = Evaluation(**criterion.summary(read_scores(project, project.baseline), has_folds))
    comparison = Comparison(
        best=best, seed=seed, selected_by=criterion.metric, runs=runs, darkness=darkness
    )
    folder = project.evaluated(project.shipped(best, seed))
    load_bundle(folder).save(project.best)
    write_json(project.comparison, comparison.model_dump())
    shipped = project.load(ModelResult, folder / METRICS)
    shipped = shipped.model_copy(update={"cross_validation": runs[best].cross_validation})
    metrics = shipped.model_dump(include={"run", "seed", "model", "threshold"}) | _headlines(
        shipped
    )
    write_json(project.metrics, metrics | {"runs": {n: _headlines(run) for n, run in runs.items()}})
    title = TITLES[criterion.metric]
    return f"Chose {best} (seed {seed}) by its worst validation {title}: {project.best}"


def _headlines(run: Evaluation) -> dict[str, Any]:
    found: dict[str, Any] = {"val_worst": run.val_worst}
    for group, domain, result in run.groups():
        found.setdefault(group, {})[domain] = result.headline()
    for group, domains in (
        ("val_agreement", run.val_agreement),
        ("test_agreement", run.test_agreement),
    ):
        if domains:
            found[group] = {name: one.headline() for name, one in domains.items()}
    if run.cross_validation:
        found["cross_validation"] = run.cross_validation.pooled.headline()
    return found


def _budget(project: Project, run: str) -> Budget:
    settings = project.params.train_for(run)
    records = [project.read(project.trained(one) / RECORD) for one in project.replicates(run)]
    return Budget(
        network=settings.network,
        pretrained=settings.weights is not None,
        steps=round(fmean(record["history"][-1]["steps"] for record in records)),
        batch_size=settings.batch_size,
        patch=settings.patch or project.params.tile.size,
        seconds=round(fmean(record["history"][-1]["seconds"] for record in records)),
    )
