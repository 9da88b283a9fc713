"""Dealing patients to train, val and test, once or for each fold."""

import logging
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from steadyslide.batch.entry import Entry
from steadyslide.errors import SettingsError
from steadyslide.files import digest
from steadyslide.settings.data import USUAL_TEST_SHARE, SplitSettings

logger = logging.getLogger(__name__)

SPLITS = ("train", "val", "test")
DEFAULT_DOMAIN = "all"

Drawn = dict[str, str]  # the split of each patient whom the manifest gives none


@dataclass(frozen=True)
class Deal:
    entries: list[Entry]  # each with its patient, domain and splits
    drawn: list[Drawn]  # for each fold


def deal(
    entries: Sequence[Entry], settings: SplitSettings, earlier: Sequence[Drawn], folds: int = 1
) -> Deal:
    """Deal new patients only: those in `earlier` stay where they are.

    A split that the manifest gives for one slide holds for that patient's other slides, in
    every fold.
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
    order = sorted(free, key=lambda patient: digest(settings.seed, patient))
    drawn = [{p: fold[p] for p in order if p in fold} for fold in earlier or [{}] * folds]
    labels = {entry.patient_key: entry.label for entry in sorted(entries, key=lambda e: e.name)}
    unless_named = 0 if "test" in given.values() else USUAL_TEST_SHARE
    shares = {"test": unless_named if settings.test is None else settings.test, "val": settings.val}
    if folds > 1:
        _deal_test_folds([entry for entry in entries if entry.patient_key in free], order, drawn)
        del shares["test"]
    for number, fold in enumerate(drawn):
        if number:  # other patients validate in each fold
            order.sort(key=lambda patient: digest(settings.seed, number, patient))
        ranks = {patient: rank for rank, patient in enumerate(order)}
        newcomers = [patient for patient in order if patient not in fold]
        for split, share in shares.items():
            newcomers = _interleaved(sorted(newcomers, key=ranks.__getitem__), labels)
            at_least = int(share > 0 and split not in given.values() and len(free) > 1)
            places = max(round(share * len(free)), at_least) - list(fold.values()).count(split)
            fold |= dict.fromkeys(newcomers[: max(places, 0)], split)
            newcomers = newcomers[max(places, 0) :]
        fold |= dict.fromkeys(newcomers, "train")
    splits = [fold | given for fold in drawn]
    # One spelling for each patient, so that nothing downstream takes P1 and p1 for two.
    names = sorted((entry.patient or entry.name, entry.patient_key) for entry in entries)
    spellings = {key: name for name, key in names}
    dealt = [
        replace(
            entry,
            patient=spellings[entry.patient_key],
            domain=entry.domain or DEFAULT_DOMAIN,
            splits=tuple(entry.split or fold.get(entry.patient_key, "train") for fold in splits),
        )
        for entry in entries
    ]
    return Deal(dealt, [dict(sorted(fold.items())) for fold in drawn])


def _interleaved(patients: list[str], labels: Mapping[str, str | None]) -> list[str]:
    """Reorder so that any start holds each label, and in about its share."""
    by_label = defaultdict(list)
    for patient in patients:
        by_label[labels[patient]].append(patient)
    places = {p: (n + 0.5) / len(same) for same in by_label.values() for n, p in enumerate(same)}
    places |= {same[0]: 0 for same in by_label.values()}
    return sorted(patients, key=places.__getitem__)


def _deal_test_folds(entries: Sequence[Entry], order: Sequence[str], drawn: list[Drawn]) -> None:
    """Test each patient in one fold, so that folds get equal numbers of each label and domain."""
    if len(order) < len(drawn):
        raise SettingsError(
            f"{len(drawn)} folds need as many patients without a split, and the manifest has "
            f"{len(order)}. Empty its split column, or set folds to 1 in params.yaml."
        )
    kinds: dict[str, Counter[object]] = defaultdict(Counter)
    for entry in entries:
        kinds[entry.patient_key][entry.label, entry.domain] += 1
    loads = [Counter[object]() for _ in drawn]
    for load, fold in zip(loads, drawn, strict=True):
        for patient in (patient for patient, split in fold.items() if split == "test"):
            load.update(kinds[patient])
    newcomers = [patient for patient in order if patient not in drawn[0]]
    for patient in sorted(newcomers, key=lambda patient: -kinds[patient].total()):
        kind = kinds[patient].most_common(1)[0][0]
        lightest = min(range(len(drawn)), key=lambda n: (loads[n][kind], loads[n].total()))
        loads[lightest].update(kinds[patient])
        drawn[lightest][patient] = "test"
