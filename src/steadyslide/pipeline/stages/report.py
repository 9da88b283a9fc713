"""The stage `report`."""

from steadyslide.core.files import write_text
from steadyslide.data.tiles.cohort import read_listing
from steadyslide.evaluation.results import Comparison
from steadyslide.models.bundle import load_bundle
from steadyslide.pipeline.project import EXAMPLES, RECORD, Project
from steadyslide.pipeline.scores import scores_by_run
from steadyslide.report.page import Study, render_report


def report(project: Project) -> str:
    comparison = project.load(Comparison, project.comparison)
    seeds = {name: run.seeds[0] for name, run in comparison.runs.items()}
    seeds[comparison.best] = comparison.seed
    shown = {run: project.shipped(run, seed) for run, seed in seeds.items()}
    study = Study(
        card=load_bundle(project.best).card,
        comparison=comparison,
        scores=scores_by_run(project),
        histories={
            run: project.read(project.trained(one) / RECORD)["history"]
            for run, one in shown.items()
        },
        examples={run: project.evaluated(one) / EXAMPLES for run, one in shown.items()},
        slides=read_listing(project.tiles),
        fold=project.params.folds_run[0],
        settings=project.params.evaluate,
        search=project.read(project.search),
    )
    write_text(project.report, render_report(study))
    return f"Report: {project.report}"
