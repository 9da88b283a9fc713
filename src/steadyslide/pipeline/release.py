"""The gate, and the registry steps that stand behind it."""

import pandas as pd
from dvc.exceptions import DvcException
from dvc.repo import Repo

from steadyslide.errors import SteadyslideError
from steadyslide.evaluation.bootstrap import Metrics
from steadyslide.evaluation.evaluating import Evaluator
from steadyslide.evaluation.summary import summarise
from steadyslide.files import write_text
from steadyslide.inference.bundle import Bundle, load_bundle
from steadyslide.inference.card import ModelCard
from steadyslide.pipeline.project import RECORD, Project
from steadyslide.pipeline.scores import FIGURES, METRICS
from steadyslide.tracking import registry
from steadyslide.tracking.gate import (
    VERDICT,
    Finding,
    Verdict,
    check_drops,
    check_floors,
    gated_floors,
)
from steadyslide.tracking.runs import TrainingRecord, finished_run, log_evaluation
from steadyslide.tracking.store import connect

_RECORDS = ("params.yaml", "dvc.lock", "data.dvc")


def gate(project: Project) -> Verdict:
    """Judge models/best, and write the verdict as Markdown."""
    name = project.params.name
    try:
        verdict = _judge(project, load_bundle(project.best))
    except SteadyslideError as error:
        verdict = Verdict(name, [Finding("Evidence", False, str(error))])
    write_text(project.reports / VERDICT, verdict.markdown())
    return verdict


def register(project: Project) -> tuple[Verdict, str | None]:
    """Return the gate's verdict and, if it passed, the version that is now the champion."""
    verdict = gate(project)
    if not verdict.passed:
        return verdict, None
    bundle, store = load_bundle(project.best), connect(project.root)
    shipped = project.shipped(bundle.card.run, bundle.card.seed)
    folder = project.evaluated(shipped)
    record = TrainingRecord.model_validate(project.read(project.trained(shipped) / RECORD))
    # This store may never have seen the run, if it was trained in another clone.
    run_id = finished_run(store, record)
    figures = sorted((folder / FIGURES).iterdir())
    log_evaluation(store, run_id, project.read(folder / METRICS), {FIGURES: figures})
    evidence = [project.require(project.root / name) for name in _RECORDS]
    evidence += [project.checks, project.metrics, project.reports / VERDICT]
    return verdict, registry.register(store, bundle, run_id, {path.name: path for path in evidence})


def roll_back(project: Project, version: str | None) -> str:
    return registry.roll_back(connect(project.root), project.params.name, version)


def _judge(project: Project, bundle: Bundle) -> Verdict:
    card = bundle.card
    metrics = project.read(project.evaluated(project.shipped(card.run, card.seed)) / METRICS)
    stale = _stale_stages(project)
    is_own = metrics["model"] == bundle.digest == project.read(project.metrics)["model"]
    is_checked = project.read(project.checks)["passed"]
    findings = [
        Finding("Up to date", not stale, f"Stale: {stale}. Run `dvc repro`." if stale else ""),
        Finding("Data checks", is_checked, "" if is_checked else f"See {project.checks}."),
        Finding("Own metrics", is_own, "" if is_own else "They belong to another model."),
        *check_floors(project.params.gate, metrics["test"], project.params.gate_by),
    ]
    if not stale:
        findings += _against_champion(project, bundle, metrics["test"])
    return Verdict(f"{card.name} (run {card.run})", findings)


def _stale_stages(project: Project) -> str:
    try:
        with Repo(str(project.root)) as repo:
            return ", ".join(sorted(repo.status(targets=["select"], with_deps=True)))
    except DvcException as error:
        raise SteadyslideError(f"DVC cannot tell whether results are current: {error}") from error


def _question(card: ModelCard) -> object:
    """Models can be compared if these agree. A lone target may have been renamed."""
    classes = card.classes if len(card.classes) > 2 else None
    return card.task == "points", bool(card.post_processing.vote), classes


def _against_champion(project: Project, bundle: Bundle, test: dict[str, Metrics]) -> list[Finding]:
    params, store = project.params, connect(project.root)
    version = registry.champion_version(store, params.name)
    if version is None:
        return [Finding("Champion", True, "There is none yet.")]
    champion = registry.download_bundle(store, f"models:/{params.name}/{version}")
    if champion.digest == bundle.digest:
        return [Finding("Champion", True, f"It is this very model, as version {version}.")]
    if _question(champion.card) != _question(bundle.card):
        detail = f"Version {version} has another task or classes. Give params.yaml another name."
        return [Finding("Champion", False, detail)]
    # Its recorded metrics may be of other slides or labels, so it is scored again.
    gated = {
        name: test[name]["simulated"] for name in gated_floors(params.gate, test) if name in test
    }
    sources = {simulated["from"] if simulated else name for name, simulated in gated.items()}
    entries = project.entries(params.folds_run[0])
    evaluator = Evaluator([entry for entry in entries if entry.domain in sources], params)
    scores = evaluator.score(champion, "test", stressed=any(gated.values()))
    theirs = summarise(pd.DataFrame(scores).assign(seed=0))["test"] if scores else {}
    return check_drops(params.gate, test, theirs, version, params.gate_by)
