"""Dealing patients to train, val and test."""

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from steadyslide.batch.entry import Entry
from steadyslide.files import digest
from steadyslide.settings.data import SplitSettings

logger = logging.getLogger(__name__)

SPLITS = ("train", "val", "test")
DEFAULT_DOMAIN = "all"


@dataclass(frozen=True)
class Deal:
    entries: list[Entry]  # each with its patient, domain and split
    drawn: dict[str, str]  # the split of each patient whom the manifest gives none


def deal(entries: Sequence[Entry], settings: SplitSettings, earlier: Mapping[str, str]) -> Deal:
    """Deal new patients only: those in `earlier` stay where they are.

    A split that the manifest gives for one slide holds for that patient's other slides.
    """
    if anonymous := [entry.name for entry in entries if not entry.patient]:
        logger.warning(
            "%d slides, such as %s, have no patient, so each counts as its own. "
            "If they share patients, scores will flatter: fill in the patient column.",
            len(anonymous),
            anonymous[0],
        )
    given = {entry.patient_key: entry.split for entry in entries if entry.split}
    free = {entry.patient_key for entry in entries if entry.has_labels} - given.keys()
    drawn = {patient: earlier[patient] for patient in sorted(free) if patient in earlier}
    newcomers = sorted(free - drawn.keys(), key=lambda patient: digest(settings.seed, patient))
    for split, share in (("test", settings.test), ("val", settings.val)):
        at_least = int(share > 0 and split not in given.values() and len(free) > 1)
        places = max(round(share * len(free)), at_least) - list(drawn.values()).count(split)
        drawn |= dict.fromkeys(newcomers[: max(places, 0)], split)
        newcomers = newcomers[max(places, 0) :]
    drawn |= dict.fromkeys(newcomers, "train")
    splits = drawn | given
    # One spelling for each patient, so that nothing downstream takes P1 and p1 for two.
    names = sorted((entry.patient or entry.name, entry.patient_key) for entry in entries)
    spellings = {key: name for name, key in names}
    dealt = [
        replace(
            entry,
            patient=spellings[entry.patient_key],
            domain=entry.domain or DEFAULT_DOMAIN,
            split=entry.split or splits.get(entry.patient_key, "train"),
        )
        for entry in entries
    ]
    return Deal(dealt, dict(sorted(drawn.items())))
