"""What the pages of `check` and of training open with: verdict, worst slides, what to do next."""

import io
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cache

import jinja2
from PIL import Image

from steadyslide.core.errors import name_some
from steadyslide.core.geometry import Pixels
from steadyslide.core.metrics import TITLES
from steadyslide.core.pages import data_uri, page_templates
from steadyslide.evaluation.checking import Example
from steadyslide.evaluation.disagreement import COLOURS
from steadyslide.evaluation.verdicts import WORST_FIRST, DomainCheck, Word
from steadyslide.models.card import ModelCard
from steadyslide.tasks import task_of

_MOST_EXAMPLES = 6


@dataclass(frozen=True)
class Trust:
    name: str
    card: ModelCard
    domains: Mapping[str, DomainCheck]
    examples: Mapping[str, Sequence[Example]]

    @property
    def word(self) -> Word:
        words = [one.verdict for one in self.domains.values() if one.verdict != "unknown"]
        return min(words, key=WORST_FIRST.index, default=WORST_FIRST[2])

    @property
    def metric(self) -> str:
        return task_of(self.card).result_metric

    def headline(self) -> str:
        fails, doubtful, unknown, holds = (name_some(self._with(word), 4) for word in WORST_FIRST)
        model = f"“{self.name}”"
        if not (fails or doubtful or holds):
            return f"Whether {model} can be trusted on these slides is not known yet."
        results = "its results" if fails else f"the results of {model}"
        clauses = [
            fails and f"Don't rely on {model} for slides from {fails}.",
            doubtful and f"Review {results} on slides from {doubtful} by eye.",
            holds and f"{'It' if fails or doubtful else model} holds on slides from {holds}.",
            unknown and f"There is no verdict on {unknown}.",
        ]
        return " ".join(filter(None, clauses))

    def worst(self) -> list[Example]:
        """Failing domains come first, then one slide of each, and a piece of glass only once."""
        ranked = [
            (WORST_FIRST.index(self.domains[domain].verdict), place, -example.error, example)
            for domain, examples in self.examples.items()
            for place, example in enumerate(examples)
        ]
        shown: dict[object, Example] = {}
        for *_, example in sorted(ranked, key=lambda row: row[:-1]):
            shown.setdefault(example.entry.glass, example)
        return list(shown.values())[:_MOST_EXAMPLES]

    def next_steps(self) -> Iterator[str]:
        weak = {
            name: self.domains[name] for name in [*self._with("fails"), *self._with("doubtful")]
        }
        references = {
            name
            for one in self.domains.values()
            if one.agreement
            for name in one.agreement.references
        }
        if names := [name for name, one in weak.items() if one.agreement]:
            yield (
                f"Adapt the model to {name_some(names)}: add these rescans, and more if you can, "
                "to its project's manifest, and train with start_from: champion. They need no "
                "outlines. The manual's page “We have a new scanner” has the steps."
            )
        if names := [name for name, one in weak.items() if one.scores and not one.agreement]:
            yield (
                f"Correct the model's outlines on a few slides from {name_some(names)}, "
                "and train on them too."
            )
        if names := [
            n
            for n, one in self.domains.items()
            if not (one.scores or one.agreement or n in references)
        ]:
            yield (
                f"For a verdict on {name_some(names)}, outline the target on a few of its slides; "
                "or scan a few again on a scanner that the model is known to work on, and give "
                "both rows one patient and one section in the manifest."
            )
        if references and not any(one.scores for one in self.domains.values()):
            yield (
                "Agreement is no proof of accuracy. Look at the results on the reference too, "
                "or outline a few slides."
            )
        if self.word == "holds":
            yield "Check again after a change of scanner, stain or tissue."

    def _with(self, word: Word) -> list[str]:
        return [name for name, one in self.domains.items() if one.verdict == word]


@cache
def templates() -> jinja2.Environment:
    environment = page_templates("steadyslide.report")
    environment.filters["jpeg"] = _jpeg
    environment.globals |= {"disagreement_colours": COLOURS, "titles": TITLES}
    return environment


def _jpeg(image: Pixels) -> str:
    encoded = io.BytesIO()
    Image.fromarray(image).save(encoded, "JPEG", quality=82)
    return data_uri(encoded.getvalue())
