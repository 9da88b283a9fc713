"""The few words beside a slide: what each model and read-out found, and why to doubt it."""

from typing import TYPE_CHECKING, TypedDict

from steadyslide.viewer.layers.offers import readouts
from steadyslide.viewer.library import Case
from steadyslide.viewer.results import Result

if TYPE_CHECKING:
    from steadyslide.models.base import Model


class Notes(TypedDict):
    lines: list[str]
    warnings: list[str]


def own_notes(case: Case) -> Notes:
    lines = []
    for result in readouts(case).values():
        from steadyslide.readouts.result import Result as Measured

        measured = Measured.from_summary(result.summary)
        lines += measured.figures.lines(measured.marker_name)
    warnings = [text for one in case.results if not one.model for text in one.warnings]
    return Notes(lines=lines, warnings=case.warnings + warnings)


def stored_notes(result: Result) -> Notes:
    from steadyslide.inference.results import segment_card

    card, settings = segment_card(result.summary), result.summary["settings"]
    lines = [card.findings.removesuffix(f" ({settings['provider']})")]
    lines += [f"Only inside {settings['roi']}."] * bool(settings["roi"])
    return Notes(lines=lines, warnings=list(card.warnings))


def live_notes(case: Case, model: "Model") -> Notes:
    from steadyslide.inference.out_of_domain import assess

    doubt, _ = assess(case.predictor(model))
    warnings = list(filter(None, [doubt, model.card.warning]))
    return Notes(lines=["Running live on what is in view."], warnings=warnings)
