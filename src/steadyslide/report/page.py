"""The training report: one HTML file that loads nothing."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from operator import attrgetter
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

from steadyslide.core.drawing import class_colour
from steadyslide.core.metrics import TITLES
from steadyslide.core.pages import data_uri
from steadyslide.data.splits.assignment import SPLITS
from steadyslide.data.tiles.cohort import TiledSlide
from steadyslide.evaluation.examples import FIELD, example_folder
from steadyslide.evaluation.results import Comparison, RunResult, moderate_domains, real_domains
from steadyslide.evaluation.scores import Scores
from steadyslide.models.card import ModelCard
from steadyslide.report import figures
from steadyslide.report.trust import Trust, templates
from steadyslide.report.verdict import verdict
from steadyslide.settings.evaluation import EvaluateSettings
from steadyslide.tasks import task_of
from steadyslide.tasks.base import Task

_MIN_STEPS_IN_SWEEP = 3


@dataclass(frozen=True)
class Study:
    card: ModelCard
    comparison: Comparison
    scores: Mapping[str, Scores]
    histories: Mapping[str, list[dict[str, float]]]
    examples: Mapping[str, Path]
    slides: Sequence[TiledSlide]
    search: Sequence[Mapping[str, Any]]
    fold: int  # of the chosen model
    settings: EvaluateSettings

    @property
    def task(self) -> Task:
        return task_of(self.card)

    @property
    def runs(self) -> dict[str, RunResult]:
        return self.comparison.runs

    @property
    def best(self) -> str:
        return self.comparison.best

    @property
    def domains(self) -> list[str]:
        return real_domains(self.comparison.chosen.test)


def render_report(study: Study, trust: Trust) -> str:
    return (
        templates()
        .get_template("report.html")
        .render(
            study=study,
            verdict=verdict(study.comparison, study.task),
            trust=trust,
            simulated=list(moderate_domains(study.comparison.chosen.test)),
            colours=[f"rgb{class_colour(n)}" for n in range(len(study.card.classes))],
            is_synthetic="synthetic" in " ".join([study.card.name, *study.domains]).casefold(),
            figures={name: list(map(_embedded, drawn)) for name, drawn in _figures(study).items()},
            examples=list(_examples(study)),
            accounts=list(_accounts(study.slides, study.fold)),
        )
    )


def _figures(study: Study) -> dict[str, list[Axes]]:
    looks, domain_looks = figures.styles(list(study.runs)), figures.styles(study.domains)
    test = {run: scores.domains("test") for run, scores in study.scores.items()}
    in_domain = {d: {run: test[run][d] for run in study.runs} for d in study.domains}
    chosen = {
        d: test[study.best][d].where(lambda case: case.seed == study.card.seed)
        for d in study.domains
    }
    curves = {
        run: {f"{epoch['epoch']:g}": epoch["val_bce"] for epoch in history}
        for run, history in study.histories.items()
    }
    # An image that is one tile, or one vote, has no score or amount of its own.
    has_many = study.scores[study.best].confusions.sum((1, 2)).max() > 1
    # Few slides hold every one of several classes, which their AUC would need.
    by_accuracy = len(study.card.classes) > 2 and "accuracy" in study.task.selectable
    per_slide = ("accuracy" if by_accuracy else study.task.metrics[0]) if has_many else None
    amounts = (
        figures.amount_figure(f"{study.best}, slide by slide", chosen, domain_looks)
        if has_many
        else None
    )
    return {
        "roc": [figures.curve_figure(d, scores, looks) for d, scores in in_domain.items()],
        "boxes": [
            figures.box_figure(d, scores, per_slide) for d, scores in in_domain.items() if per_slide
        ],
        "amounts": [amounts] if amounts else [],
        "severity": [
            figures.line_figure(title, ("Severity", "F1"), lines, looks)
            for title, lines in _severity_lines(study).items()
        ],
        "sweeps": [
            figures.line_figure(title, (varied, TITLES[study.task.metrics[0]]), lines, domain_looks)
            for title, varied, lines in _sweeps(study)
        ],
        "training": [
            figures.line_figure("Learning curves", ("Epoch", "Validation BCE"), curves, looks),
            figures.reliability_figure(f"Calibration of {study.best}", chosen, domain_looks),
        ],
    }


def _severity_lines(study: Study) -> dict[str, dict[str, dict[str, float | None]]]:
    plots: dict[str, dict[str, dict[str, float | None]]] = {}
    for name, run in study.runs.items():
        for scores in run.test.values():
            if how := scores.simulated:
                lines = plots.setdefault(f"{how.source}, simulated {how.stress}", {})
                line = lines.setdefault(name, {"none": run.test[how.source]["f1"].value})
                line[str(how.severity)] = scores["f1"].value
    return plots


def _sweeps(study: Study) -> Iterator[tuple[str, str, dict[str, dict[str, float | None]]]]:
    """Yield the thesis's two plots, AUC by α and by distortion, where runs differ in that alone."""
    metric = study.task.metrics[0]
    plain = [run for run in study.runs.values() if run.kind == "plain"][:1]
    stability = [run for run in study.runs.values() if run.kind == "stability"]
    whole = [run for run in stability if not run.only and not run.local]
    for varied, fixed in (("alpha", "distortion"), ("distortion", "alpha")):
        ordered = sorted(whole, key=attrgetter(fixed, "supervise", varied))
        for (value, _), group in groupby(ordered, attrgetter(fixed, "supervise")):
            steps = {_step(getattr(run, varied)): run for run in [*plain, *group]}
            if len(steps) >= _MIN_STEPS_IN_SWEEP:
                lines = {
                    domain: {step: run.test[domain][metric].value for step, run in steps.items()}
                    for domain in study.domains
                }
                axis, other = ("α", "distortion") if varied == "alpha" else ("distortion", "α")
                yield f"{TITLES[metric]} by {axis}, with {other} {_step(value)}", axis, lines


def _step(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:g}"


def _examples(study: Study) -> Iterator[dict[str, Any]]:
    shown = [study.best, *study.comparison.chosen.against]
    shown += [run for run in study.runs if run not in shown][: max(3 - len(shown), 0)]
    for slide in sorted(study.slides, key=lambda slide: slide.domain):
        folder = example_folder(study.examples[study.best], slide.name)
        if not folder.exists():
            continue
        fields = {"Image": folder / "image.jpg", "Truth": folder / "truth.jpg"}
        for run in shown:
            fields[run] = example_folder(study.examples[run], slide.name) / "prediction.jpg"
        tiles = {path.stem: path for path in sorted(folder.iterdir()) if path.stem not in FIELD}
        yield {
            "slide": slide,
            "fields": {name: _jpeg(path) for name, path in fields.items()},
            "tiles": {name: _jpeg(path) for name, path in tiles.items()},
        }


def _accounts(slides: Sequence[TiledSlide], fold: int) -> Iterator[dict[str, Any]]:
    def place(slide: TiledSlide) -> tuple[int, bool, str]:
        return SPLITS.index(slide.splits[fold]), not slide.has_labels, slide.domain

    for (number, is_unlabelled, domain), group in groupby(sorted(slides, key=place), place):
        members, split = list(group), SPLITS[number]
        if is_unlabelled:
            split += (
                ", unlabelled" if split == "train" else ", unlabelled: only rescans are compared"
            )
        yield {
            "split": split,
            "domain": domain,
            "slides": len(members),
            "patients": len({slide.patient for slide in members}),
            "planned": sum(slide.facts.planned for slide in members),
            "kept": sum(slide.facts.kept for slide in members),
            "rejected": sum((Counter(slide.facts.rejected) for slide in members), Counter[str]()),
        }


def _embedded(axes: Axes) -> dict[str, str]:
    return {"title": axes.get_title(), "uri": data_uri(figures.svg(axes), "svg+xml")}


def _jpeg(path: Path) -> str:
    return data_uri(path.read_bytes())
