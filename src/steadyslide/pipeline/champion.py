"""The candidate against the champion, on today's test slides that neither has seen."""

import json
from dataclasses import dataclass
from functools import cached_property

from ruamel.yaml import YAML

from steadyslide.core.errors import name_some
from steadyslide.data.tiles.cohort import read_listing
from steadyslide.evaluation.evaluating import Evaluator
from steadyslide.evaluation.results import Domains, collapses, domain_results
from steadyslide.evaluation.scores import Scores
from steadyslide.models.bundle import Bundle
from steadyslide.models.card import ModelCard, short_hashes
from steadyslide.pipeline.project import Project
from steadyslide.settings.labels import LabelSettings
from steadyslide.tasks import task_of
from steadyslide.tracking.gate import check_collapses, check_drops, gated_domains
from steadyslide.tracking.meaning import class_order, moved_names
from steadyslide.tracking.registry import Release
from steadyslide.tracking.verdict import Finding

_REVERSED_AUC = 0.4  # so far under chance, a model that once passed is answering another question
_SAME_SCORE = 0.02


@dataclass(frozen=True)
class Challenge:
    project: Project
    candidate: Bundle
    scores: Scores  # the candidate's, slide by slide
    test: Domains  # and by domain
    champion: Release

    def findings(self) -> list[Finding]:
        if _question(self.champion.bundle.card) != _question(self.candidate.card):
            return [self._other_meaning("has another task or number of classes")]
        moved = moved_names(self._earlier_labels, self.project.params.labels)
        # A card's data_hash is as old as its training, which not every change of the data repeats.
        (released,) = YAML(typ="safe").load(self.champion.files["data.dvc"])["outs"]
        same_data = released.get("md5") == self.project.data_hash()
        # With other data, masks may have been recoded to match; then its score still holds.
        if moved and (same_data or not self._score_holds()):
            return [self._other_meaning(f"had {name_some(moved)} in another class under labels")]
        if self._is_reversed():
            return [self._other_meaning("finds the opposite of today's labels")]
        theirs, metric = self._theirs_by_domain, self.project.task.result_metric
        held = theirs.keys() - collapses(theirs, metric).keys()
        return [self._record(), *self._drops(), *check_collapses(self.test, metric, held)]

    def _other_meaning(self, cause: str) -> Finding:
        detail = (
            f"Version {self.champion.version} {cause}. A model of something else is no "
            "improvement on it: give params.yaml another name."
        )
        return Finding("Same meaning", False, detail)

    def _record(self) -> Finding:
        records = self.champion.bundle.card.seen_slides, self.candidate.card.seen_slides
        if not all(record and record.complete for record in records):
            detail = (
                f"Version {self.champion.version}, or a model that either started from, has no "
                "record of its training slides. It may have trained on these test slides."
            )
            return Finding("Unseen slides", True, detail, "the comparison is unchecked")
        tested = {case.slide for case, *_ in self.scores.rows if case.split == "test"}
        detail = f"{len(tested & self._unseen)} of {len(tested)} test slides are new to both."
        return Finding("Unseen slides", True, detail)

    def _drops(self) -> list[Finding]:
        params, findings = self.project.params, []
        ours = self.scores.where(lambda case: case.slide in self._unseen).domains("test")
        for domain in self._gated:
            check = f"{domain} against version {self.champion.version}"
            if domain not in ours:
                detail = (
                    "The champion trained on every test patient there. Add slides of new "
                    "patients with the split test, or give params.yaml another name."
                )
                findings.append(Finding(check, False, detail))
                continue
            both = ours[domain].estimates, self._theirs.domains("test")[domain].estimates
            findings += check_drops(params.gate, self.project.task, check, *both)
        return findings

    def _score_holds(self) -> bool:
        pairs = self._then_and_now(self.project.task.metrics[0])
        return bool(pairs) and all(now >= then - _SAME_SCORE for then, now in pairs)

    def _is_reversed(self) -> bool:
        pairs = self._then_and_now("auc")
        return bool(pairs) and all(max(now, 1 - then) < _REVERSED_AUC for then, now in pairs)

    def _then_and_now(self, metric: str) -> list[tuple[float, float]]:
        """Return the champion's score at its release, and today, in each real domain."""
        recorded = json.loads(self.champion.files["metrics.json"])["test"]
        known = [one[metric] for one in recorded.values() if one.get(metric) is not None]
        return [
            (recorded.get(domain, {}).get(metric) or min(known), now)
            for domain, scores in self._theirs_by_domain.items()
            if known and (now := scores[metric].value) is not None and not scores.simulated
        ]

    @property
    def _gated(self) -> list[str]:
        return [d for d in gated_domains(self.project.params.gate, self.test) if d in self.test]

    @cached_property
    def _earlier_labels(self) -> LabelSettings:
        written = YAML(typ="safe").load(self.champion.files["params.yaml"]).get("labels", {})
        return LabelSettings.model_construct(**written)

    @cached_property
    def _unseen(self) -> set[str]:
        """A patient's other slides count as seen too."""
        slides, cards = (
            read_listing(self.project.tiles),
            (self.champion.bundle.card, self.candidate.card),
        )
        hashes = {one for card in cards if card.seen_slides for one in card.seen_slides.hashes}
        seen = {
            slide.patient for slide in slides if hashes.intersection(short_hashes(slide.hashes))
        }
        return {slide.name for slide in slides if slide.patient not in seen}

    @cached_property
    def _theirs(self) -> Scores:
        """Its recorded metrics may be of other slides or labels, so it is scored again."""
        params = self.project.params
        collapsed = collapses(self.test, self.project.task.result_metric)
        wanted = {name: self.test[name].simulated for name in [*self._gated, *collapsed]}
        sources = {how.source if how else name for name, how in wanted.items()}
        entries = self.project.entries(params.folds_run[0])
        entries = [one for one in entries if one.domain in sources and one.name in self._unseen]
        if params.labels.classes:  # in the order of the champion's outputs
            classes = list(params.labels.classes.items())
            order = class_order(self._earlier_labels, params.labels)[1:]
            labels = params.labels.overridden({"classes": dict(classes[n - 1] for n in order)})
            params = params.model_copy(update={"labels": labels})
        return Evaluator(entries, params).score(self.champion.bundle, "test", any(wanted.values()))

    @cached_property
    def _theirs_by_domain(self) -> Domains:
        return domain_results(self._theirs)


def _question(card: ModelCard) -> object:
    return task_of(card).finds, len(card.classes)
