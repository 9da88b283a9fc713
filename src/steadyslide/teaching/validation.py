"""A model is unvalidated until `check` has scored it on slides that it didn't learn from."""

import logging
from collections.abc import Sequence
from pathlib import Path

from steadyslide.core.errors import name_some
from steadyslide.data.splits.assignment import DEFAULT_DOMAIN
from steadyslide.evaluation.verdicts import ModelCheck
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.slides.files import slide_digest
from steadyslide.io.slides.scenes import slide_exists
from steadyslide.models.bundle import Bundle
from steadyslide.models.card import short_hashes

log = logging.getLogger(__name__)


def record_check(bundle: Bundle, folder: Path, check: ModelCheck, entries: Sequence[Entry]) -> None:
    """Write the verdicts of the domains that were scored into the bundle's card."""
    card = bundle.card
    if not (card.unvalidated or card.checked):
        return
    verdicts = {
        name: found.verdict
        for name, found in check.domains.items()
        if found.scores and found.scores["auc"].value is not None
    }
    if lacking := name_some(
        n for n, one in check.domains.items() if one.scores and n not in verdicts
    ):
        log.warning(
            "The labels in %s lack a class, so its scores don't count as validation. If outlines "
            "are complete, give --settings a file with: labels: {name: %s}",
            lacking,
            card.classes[1],
        )
    seen = set(card.seen_slides.hashes if card.seen_slides else ())
    for entry in entries:
        domain = entry.domain or DEFAULT_DOMAIN
        if (
            domain in verdicts
            and entry.has_labels
            and slide_exists(entry.slide)
            and seen.intersection(short_hashes([slide_digest(entry.slide)]))
        ):
            log.warning(
                "%s learnt from %s, so its scores in %s flatter it, and don't count as validation.",
                card.name,
                entry.name,
                domain,
            )
            del verdicts[domain]
    if verdicts:
        try:
            bundle.with_card(unvalidated=False, checked=card.checked | verdicts).save_card(folder)
        except OSError as error:
            log.warning("%s can't be marked as checked: %s.", folder, error.strerror)
