"""The stage `report`."""

import numpy as np

from steadyslide.core.files import write_text
from steadyslide.data.tiles.cohort import read_listing
from steadyslide.data.tiles.pairs import read_alignments
from steadyslide.evaluation.checking import error_share, gather_evidence
from steadyslide.evaluation.results import Comparison, ModelResult, real_domains
from steadyslide.evaluation.verdicts import check_domain, worst_first
from steadyslide.io.manifests.entry import by_section
from steadyslide.models.bundle import Bundle, load_bundle
from steadyslide.pipeline.project import EXAMPLES, METRICS, RECORD, Project
from steadyslide.pipeline.scores import read_scores, scores_by_run
from steadyslide.report.page import Study, render_report
from steadyslide.report.trust import Trust


def report(project: Project) -> str:
    comparison = project.load(Comparison, project.comparison)
    seeds = {name: run.seeds[0] for name, run in comparison.runs.items()}
    seeds[comparison.best] = comparison.seed
    shown = {run: project.shipped(run, seed) for run, seed in seeds.items()}
    bundle = load_bundle(project.best)
    study = Study(
        card=bundle.card,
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
    write_text(project.report, render_report(study, _trust(project, bundle)))
    return f"Report: {project.report}"


def _trust(project: Project, bundle: Bundle) -> Trust:
    """Judge the shipped model on its own test slides, and run the worst again for pictures."""
    card, shipped = bundle.card, project.shipped(bundle.card.run, bundle.card.seed)
    result = project.load(ModelResult, project.evaluated(shipped) / METRICS)
    scores = read_scores(project, project.evaluated(shipped))
    bounds, labelled = project.params.gate.bounds, real_domains(result.test)
    domains = {
        name: check_domain(card, bounds, result.test.get(name), result.test_agreement.get(name))
        for name in {*labelled, *result.test_agreement}
    }
    candidates = [
        (error_share(row.confusion), row.case.domain, row.case.slide)
        for row in scores.where(lambda case: case.split == "test" and not case.stress).rows
    ] + [
        (error_share(np.array(one.confusion)), one.domain, one.slide)
        for one in scores.overlaps
        if one.split == "test"
    ]
    wanted = set({domain: slide for _, domain, slide in sorted(candidates)}.values())
    entries = [
        scan
        for first, *others in by_section(project.entries(shipped.fold))
        if (own := [scan for scan in others if scan.name in wanted]) or first.name in wanted
        for scan in (first, *own)
    ]
    (evidence,) = gather_evidence(entries, [bundle], alignments=read_alignments(project.tiles))
    examples = {name: evidence.examples[name] for name in domains}
    return Trust(card.name, card, worst_first(domains), examples)
