"""Dealing patients to train, val and test.

A patient's split follows from the seed and their name alone, so new patients move nobody.
"""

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
    pinned: dict[str, str]  # patients moved to a split that a small cohort had left empty


def patient_key(entry: Entry) -> str:
    return (entry.patient or entry.name).casefold()


def deal(entries: Sequence[Entry], settings: SplitSettings, pinned: Mapping[str, str]) -> Deal:
    """A split that the manifest gives for one slide holds for that patient's other slides."""
    if anonymous := [entry.name for entry in entries if not entry.patient]:
        logger.warning(
            "%d slides, such as %s, have no patient, so each counts as its own. "
            "If they share patients, scores will flatter: fill in the patient column.",
            len(anonymous),
            anonymous[0],
        )
    given = {patient_key(entry): entry.split for entry in entries if entry.split}
    free = {patient_key(entry) for entry in entries if entry.has_labels} - given.keys()
    lots = {patient: int(digest(settings.seed, patient)[:12], 16) / 16**12 for patient in free}
    pins = {patient: split for patient, split in pinned.items() if patient in free}
    splits = {patient: _split_of(lot, settings) for patient, lot in lots.items()} | pins | given
    for split, share in (("train", 1), ("val", settings.val), ("test", settings.test)):
        taken = list(splits.values())
        spare = [p for p in free - pins.keys() if taken.count(splits[p]) > 1]
        if share and spare and split not in taken:
            moved = min(spare, key=lambda patient: (-taken.count(splits[patient]), lots[patient]))
            splits[moved] = pins[moved] = split
    dealt = [
        replace(
            entry,
            patient=entry.patient or entry.name,
            domain=entry.domain or DEFAULT_DOMAIN,
            split=entry.split or splits.get(patient_key(entry), "train"),
        )
        for entry in entries
    ]
    return Deal(dealt, pins)


def _split_of(lot: float, settings: SplitSettings) -> str:
    # From opposite ends, so that changing one share leaves the other split as it is.
    if lot < settings.test:
        return "test"
    return "val" if lot >= 1 - settings.val else "train"
