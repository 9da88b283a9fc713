"""The gate, and the registry steps that stand behind it."""

from dvc.exceptions import DvcException
from dvc.repo import Repo

from steadyslide.core.errors import SteadyslideError
from steadyslide.core.files import write_text
from steadyslide.evaluation.results import Domains, ModelResult
from steadyslide.models.bundle import Bundle, load_bundle
from steadyslide.pipeline.champion import Challenge
from steadyslide.pipeline.project import FIGURES, METRICS, RECORD, STATE_FILES, Project
from steadyslide.pipeline.scores import read_scores
from steadyslide.tracking import registry
from steadyslide.tracking.gate import (
    check_classes,
    check_collapses,
    check_floors,
    check_rescans,
    check_results,
)
from steadyslide.tracking.runs import TrainingRecord, finished_run, log_evaluation
from steadyslide.tracking.store import connect
from steadyslide.tracking.verdict import VERDICT, Finding, Verdict


def gate(project: Project, restore: bool = False) -> Verdict:
    """Judge models/best, and write the verdict as Markdown."""
    name = project.params.name
    try:
        verdict = _judge(project, load_bundle(project.best), restore)
    except SteadyslideError as error:
        verdict = Verdict(name, [Finding("Evidence", False, str(error))])
    write_text(project.reports / VERDICT, verdict.markdown())
    return verdict


def register(project: Project, restore: bool = False) -> tuple[Verdict, str | None]:
    """Return the gate's verdict and, if it passed, the version that is now the champion."""
    verdict = gate(project, restore)
    if not verdict.passed:
        return verdict, None
    bundle, store = load_bundle(project.best), connect(project.root)
    shipped = project.shipped(bundle.card.run, bundle.card.seed)
    folder = project.evaluated(shipped)
    record = project.load(TrainingRecord, project.trained(shipped) / RECORD)
    # This store may never have seen the run, if it was trained in another clone.
    run_id = finished_run(store, record)
    figures = sorted((folder / FIGURES).iterdir())
    log_evaluation(store, run_id, project.load(ModelResult, folder / METRICS), {FIGURES: figures})
    evidence = [project.require(project.root / name) for name in STATE_FILES]
    evidence += [project.checks, project.metrics, project.reports / VERDICT]
    return verdict, registry.register(store, bundle, run_id, {path.name: path for path in evidence})


def roll_back(project: Project, version: str | None) -> str:
    return registry.roll_back(connect(project.root), project.params.name, version)


def _judge(project: Project, bundle: Bundle, restore: bool) -> Verdict:
    card, settings = bundle.card, project.params.gate
    project.require_version()
    title = f"{card.name} (run {card.run})"
    if stale := _stale_stages(project):
        return Verdict(title, [Finding("Up to date", False, f"Stale: {stale}. Run `dvc repro`.")])
    result = project.load(
        ModelResult, project.evaluated(project.shipped(card.run, card.seed)) / METRICS
    )
    is_own = result.model == bundle.digest == project.read(project.metrics)["model"]
    is_checked, test = project.read(project.checks)["passed"], result.test
    # A domain without labels is gated on agreement, even if it has a floor.
    unlabelled = result.test_agreement.keys() - test.keys()
    floors = {name: floor for name, floor in settings.floors.items() if name not in unlabelled}
    settings = settings.model_copy(update={"floors": floors})
    findings = [
        Finding("Up to date", True),
        Finding("Data checks", is_checked, "" if is_checked else f"See {project.checks}."),
        Finding("Own metrics", is_own, "" if is_own else "They belong to another model."),
        *check_floors(settings, test, project.task.metrics[0]),
        *check_results(settings, test, project.task.result_metric),
        *check_rescans(settings, result.test_agreement),
        check_classes(test, card.classes),
        *_against_registry(project, bundle, test, restore),
    ]
    return Verdict(title, findings)


def _stale_stages(project: Project) -> str:
    try:
        with Repo(str(project.root)) as repo:
            return ", ".join(sorted(repo.status(targets=["select"], with_deps=True)))
    except DvcException as error:
        raise SteadyslideError(f"DVC cannot tell whether results are current: {error}") from error


def _against_registry(
    project: Project, bundle: Bundle, test: Domains, restore: bool
) -> list[Finding]:
    name, store = project.params.name, connect(project.root)
    version = registry.champion_version(store, name)
    collapses = check_collapses(test, project.task.result_metric)
    if version is None:
        return [Finding("Champion", True, "There is none yet."), *collapses]
    champion = registry.download_release(store, name, version)
    if champion.bundle.digest == bundle.digest:
        same = Finding("Champion", True, f"It is this very model, as version {version}.")
        return [same, *collapses]
    if not restore and (rejected := registry.rejected_version(store, bundle)):
        detail = (
            f"This is version {rejected}, which was rolled back. To release it again, "
            "run `steadyslide register --restore`."
        )
        return [Finding("Not rolled back", False, detail)]
    folder = project.evaluated(project.shipped(bundle.card.run, bundle.card.seed))
    return Challenge(project, bundle, read_scores(project, folder), test, champion).findings()
