"""Does a model hold in a domain? The rule that `check`, the report and the gate share."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple

from steadyslide.core.metrics import TITLES
from steadyslide.evaluation.results import Agreement, DomainResult, Result
from steadyslide.models.card import ModelCard
from steadyslide.settings.checking import Bounds
from steadyslide.tasks import task_of

Word = Literal["fails", "doubtful", "unknown", "holds"]
WORST_FIRST: tuple[Word, ...] = ("fails", "doubtful", "unknown", "holds")


class Verdict(NamedTuple):
    word: Word
    reason: str


def by_rescans(found: Agreement, bounds: Bounds) -> Verdict:
    against = " and ".join(found.references)
    if found.dice is None:
        return Verdict("unknown", f"It finds nothing here or in {against}, which proves nothing.")
    changes = {"area": found.area_change, "count": found.count_change}
    known = {name: change for name, change in changes.items() if change is not None}
    change = max(known.values(), default=0)
    word: Word = "doubtful"
    if found.dice < bounds.fails_dice or change > bounds.fails_change:
        word = "fails"
    elif found.dice >= bounds.holds_dice and change <= bounds.holds_change and found.count != 0:
        word = "holds"
    moves = "".join(f", the {name} changes by {change:.0%}" for name, change in known.items())
    if found.count is None:
        amount = f"{found.share or 0:.0%} of the tissue against {found.reference_share or 0:.0%}"
    else:
        amount = f"{found.count:,} against {found.reference_count:,}"
    return Verdict(word, f"Against {against}, Dice is {found.dice:.3f}{moves}; it finds {amount}.")


def by_labels(
    scores: DomainResult, metric: str, validated: float | None, bounds: Bounds
) -> Verdict:
    title, value, expected = TITLES[metric], scores[metric].value, bounds.score or validated
    if value is None or scores["sensitivity"].value is None:
        return Verdict("unknown", f"Its labels lack a class, so it has no {title}.")
    trivial = scores[f"{metric}_all_target"].value or 0
    if value <= trivial < 1:
        return Verdict(
            "fails",
            f"Its {title} is {value:.3f}; calling everything one class gives {trivial:.3f}.",
        )
    if expected is None:
        cause = "It has no validation score to compare with: give one as bounds.score"
        return Verdict("unknown", f"Its {title} is {value:.3f}. {cause}.")
    word: Word = "holds" if value >= bounds.holds_score * expected else "doubtful"
    word = "fails" if value < bounds.fails_score * expected else word
    source = "your bound of" if bounds.score else "its validation's"
    return Verdict(word, f"Its {title} is {value:.3f}, against {source} {expected:.3f}.")


def by_warnings(warned_share: float, bounds: Bounds) -> Verdict:
    word: Word = "doubtful" if warned_share > bounds.warned_share else "unknown"
    return Verdict(
        word,
        f"It has no labels, and no reference to compare with; {warned_share:.0%} of its slides "
        "got a warning.",
    )


class Distortion(Result, frozen=True):
    """How far results move, in sampled windows, under mild changes of stain and focus."""

    dice: float | None
    area_change: float | None


class DomainCheck(Result, frozen=True):
    verdict: Word
    reason: str
    scores: DomainResult | None = None
    agreement: Agreement | None = None
    warned_share: float | None = None
    slides: int | None = None
    failed_slides: int = 0
    target_share: float | None = None  # of the tissue
    distortion: Distortion | None = None


class ModelCheck(Result, frozen=True):
    name: str
    digest: str
    domains: dict[str, DomainCheck]  # the worst first


class CheckResult(Result, frozen=True):
    """check.json."""

    steadyslide: str  # the version that wrote it
    models: list[ModelCheck]
    bounds: Bounds
    errors: list[str]  # of slides that could not be run or aligned


def check_domain(
    card: ModelCard,
    bounds: Bounds,
    scores: DomainResult | None,
    found: Agreement | None,
    **facts: Any,
) -> DomainCheck:
    """The worse of the verdicts by labels and by rescans decides, where it has something to say."""
    verdicts = [by_rescans(found, bounds)] if found else []
    if scores:
        validated = card.validation.score if card.validation else None
        verdicts.append(by_labels(scores, task_of(card).result_metric, validated, bounds))
    verdicts = verdicts or [by_warnings(facts.get("warned_share") or 0, bounds)]
    words = [one.word for one in verdicts if one.word != "unknown"]
    word = min(words, key=WORST_FIRST.index, default=WORST_FIRST[2])
    reason = " ".join(one.reason for one in verdicts)
    return DomainCheck(verdict=word, reason=reason, scores=scores, agreement=found, **facts)


def worst_first(domains: Mapping[str, DomainCheck]) -> dict[str, DomainCheck]:
    return dict(
        sorted(domains.items(), key=lambda item: (WORST_FIRST.index(item[1].verdict), item[0]))
    )
