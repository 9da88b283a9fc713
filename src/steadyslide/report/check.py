"""`check`: its verdicts, its table of slides and its page."""

import json
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

import numpy as np

from steadyslide import __version__
from steadyslide.core.errors import OutputError, SettingsError
from steadyslide.core.files import write_json, write_text
from steadyslide.core.metrics import ratio
from steadyslide.evaluation.agreement import agreement
from steadyslide.evaluation.checking import Evidence, SlideEvidence, gather_evidence
from steadyslide.evaluation.results import domain_result, slide_results
from steadyslide.evaluation.scores import Scores, number
from steadyslide.evaluation.verdicts import (
    CheckResult,
    Distortion,
    DomainCheck,
    ModelCheck,
    check_domain,
    worst_first,
)
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.results.table import write_table
from steadyslide.models.bundle import Bundle
from steadyslide.models.card import ModelCard
from steadyslide.models.steadiness import Steadiness
from steadyslide.report.trust import Trust, templates
from steadyslide.settings.checking import Bounds, CheckingSettings
from steadyslide.tasks import task_of

logger = logging.getLogger(__name__)

RESULT, TABLE, PAGE = "check.json", "slides.csv", "index.html"


def check_models(
    entries: Sequence[Entry],
    bundles: Mapping[str, Bundle],  # by how the user gave them
    out: Path,
    references: Sequence[str],
    settings: CheckingSettings,
    mpp: float | None,
) -> CheckResult:
    _require_ours(out)
    for bundle in bundles.values():
        _require_classes(bundle.card, settings)
    evidence = gather_evidence(entries, list(bundles.values()), references, settings.labels, mpp)
    named = dict(zip(_names(bundles), evidence, strict=True))
    models = [
        ModelCheck(name=name, digest=bundle.digest, domains=_domains(one, settings.bounds))
        for (name, one), bundle in zip(named.items(), bundles.values(), strict=True)
    ]
    errors = list(
        dict.fromkeys(slide.error for one in evidence for slide in one.slides if slide.error)
    )
    result = CheckResult(
        steadyslide=__version__, models=models, bounds=settings.bounds, errors=errors
    )
    write_json(out / RESULT, result.model_dump())
    write_table(out / TABLE, [row for name, one in named.items() for row in _rows(name, one)])
    trusts = [
        Trust(model.name, one.model.card, model.domains, one.examples)
        for model, one in zip(models, evidence, strict=True)
    ]
    write_text(
        out / PAGE, templates().get_template("check.html").render(trusts=trusts, result=result)
    )
    return result


def _require_ours(out: Path) -> None:
    try:
        is_ours = "steadyslide" in json.loads((out / RESULT).read_bytes())
    except (OSError, ValueError, TypeError):
        is_ours = False
    if taken := [name for name in (RESULT, TABLE, PAGE) if (out / name).exists() and not is_ours]:
        raise OutputError(f"{out / taken[0]} was not written by `check`. Choose another --out.")
    out.mkdir(parents=True, exist_ok=True)


def _require_classes(card: ModelCard, settings: CheckingSettings) -> None:
    names = settings.labels.class_names if settings.labels else card.classes
    if names != card.classes and max(len(names), len(card.classes)) > 2:
        raise SettingsError(
            f"{card.name} has the classes {', '.join(card.classes[1:])}. List those, in that "
            "order, under labels.classes in the --settings file."
        )


def _names(bundles: Mapping[str, Bundle]) -> list[str]:
    """Go by the shortest kind of name that tells the models apart."""
    kinds = [one.card.name for one in bundles.values()], [Path(given).name for given in bundles]
    return next((names for names in kinds if len(set(names)) == len(names)), list(bundles))


def _domains(evidence: Evidence, bounds: Bounds) -> dict[str, DomainCheck]:
    domains = defaultdict(list)
    for slide in evidence.slides:
        domains[str(slide.entry.domain)].append(slide)
    card = evidence.model.card
    return worst_first({name: _domain(card, slides, bounds) for name, slides in domains.items()})


def _domain(card: ModelCard, slides: Sequence[SlideEvidence], bounds: Bounds) -> DomainCheck:
    failed = sum(slide.error is not None for slide in slides)
    if not (run := [slide for slide in slides if slide.steadiness]):
        reason = f"None of its slides could be run. {slides[0].error}"
        return DomainCheck(verdict="unknown", reason=reason, slides=0, failed_slides=failed)
    scores = Scores(task_of(card), [slide.score for slide in run if slide.score])
    overlaps = [slide.overlap for slide in run if slide.overlap]
    moved = Steadiness(*np.sum([slide.steadiness or Steadiness() for slide in run], 0).tolist())
    found = check_domain(
        card,
        bounds,
        domain_result(scores) if scores else None,
        agreement(overlaps) if overlaps else None,
        warned_share=number(np.mean([slide.warning is not None for slide in run])),
        slides=len(run),
        failed_slides=failed,
        target_share=number(
            ratio(sum(s.target_cells for s in run), sum(s.tissue_cells for s in run))
        ),
        distortion=Distortion(
            dice=number(ratio(2 * moved.shared, moved.clean + moved.distorted)),
            area_change=number(ratio(moved.moved, moved.clean)),
        ),
    )
    gaps = [f"{failed} of its slides could not be run or aligned."] * bool(failed)
    if unscored := [slide.unscored for slide in run if slide.unscored]:
        gaps.append(f"The labels of {len(unscored)} slides could not be used. {unscored[0]}")
    # What was left out may be just what the model gets wrong.
    verdict = "doubtful" if gaps and found.verdict == "holds" else found.verdict
    return found.model_copy(update={"verdict": verdict, "reason": " ".join([found.reason, *gaps])})


def _rows(name: str, evidence: Evidence) -> Iterator[dict[str, object]]:
    scores = Scores(
        task_of(evidence.model.card), [one.score for one in evidence.slides if one.score]
    )
    scored = {row.slide: row for row in (slide_results(scores) if scores else ())}
    for slide in evidence.slides:
        entry, score = slide.entry, scored.get(slide.entry.name)
        found = slide.overlap and agreement([slide.overlap])
        yield {
            "model": name,
            "slide": entry.name,
            "patient": entry.patient,
            "section": entry.section,
            "domain": entry.domain,
            "target_share": number(ratio(slide.target_cells, slide.tissue_cells)),
            "target_area_mm2": slide.area_mm2 and number(slide.area_mm2),
            "count": slide.count,
            **{key: getattr(score, key, None) for key in ("auc", "f1", "accuracy")},
            "reference": slide.overlap and slide.overlap.reference,
            **{key: getattr(found, key, None) for key in ("dice", "area_change", "count_change")},
            "distortion_dice": slide.steadiness and number(slide.steadiness.dice),
            "warning": slide.warning,
            "error": slide.error or slide.unscored,
        }
