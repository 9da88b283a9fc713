"""Assigning patients to train, val and test, once or for each fold."""

import logging
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from steadyslide.core.errors import ManifestError, SettingsError, name_some
from steadyslide.core.files import digest
from steadyslide.io.manifests.entry import Entry, by_section
from steadyslide.settings.data import USUAL_TEST_SHARE, SplitSettings

logger = logging.getLogger(__name__)

SPLITS = ("train", "val", "test")
DEFAULT_DOMAIN = "all"
_MAX_LISTED_CONFLICTS = 5

Splits = tuple[str, ...]  # one for each fold
Drawn = dict[str, str]  # in one fold, the split of each patient whom the manifest gives none


def describe_splits(splits: Sequence[str]) -> str:
    """Return "test", or with folds "test in fold 0, val in fold 2"; in the others it trains."""
    if len(set(splits)) == 1:
        return splits[0]
    return ", ".join(f"{one} in fold {fold}" for fold, one in enumerate(splits) if one != "train")


def assign(
    entries: Sequence[Entry],
    settings: SplitSettings,
    earlier: Mapping[str, Splits],
    folds: int = 1,
) -> list[Entry]:
    """Return each entry with its patient, domain and splits. `earlier` goes by slide name.

    Only new patients are drawn. A split that the manifest gives for one slide holds for that
    patient's new slides too, and in every fold.
    """
    if anonymous := [entry.name for entry in entries if not entry.patient]:
        logger.warning(
            "%d slides, such as %s, have no patient, so each counts as its own. "
            "If they share patients, scores will be too high: fill in the patient column.",
            len(anonymous),
            anonymous[0],
        )
    given = {entry.patient_key: entry.split for entry in entries if entry.split}
    _refuse_implied_moves(entries, given, earlier)
    kept = _kept_splits(entries, earlier)
    drawn = _draw(entries, settings, given, kept, folds)
    drawn |= _draw_rescanned(entries, settings, given.keys() | drawn.keys(), kept, folds)
    places = kept | drawn | {patient: (split,) * folds for patient, split in given.items()}
    # One spelling for each patient, so that nothing downstream takes P1 and p1 for two.
    names = sorted((entry.patient_name, entry.patient_key) for entry in entries)
    spellings = {key: name for name, key in names}
    return [
        replace(
            entry,
            patient=spellings[entry.patient_key],
            domain=entry.domain or DEFAULT_DOMAIN,
            splits=(entry.split,) * folds
            if entry.split
            else places.get(entry.patient_key, ("train",) * folds),
        )
        for entry in entries
    ]


def by_patient(entries: Sequence[Entry]) -> dict[str, list[Entry]]:
    patients = defaultdict(list)
    for entry in entries:
        patients[entry.patient_key].append(entry)
    return patients


def _refuse_implied_moves(
    entries: Sequence[Entry], given: Mapping[str, str], earlier: Mapping[str, Splits]
) -> None:
    """One row's split must not take along slides from elsewhere, whose rows don't say so."""
    conflicts = []
    for patient, own in by_patient(entries).items():
        split = given.get(patient)
        stated = name_some(entry.name for entry in own if entry.split == split)
        silent = (entry.name for entry in own if not entry.split and entry.name in earlier)
        if split and (others := [name for name in silent if set(earlier[name]) != {split}]):
            placed = name_some(f"{name} ({describe_splits(earlier[name])})" for name in others)
            conflicts.append(
                f"{stated} is given {split}, but patient {own[0].patient} has {placed}."
            )
    if conflicts:
        rest = len(conflicts) - _MAX_LISTED_CONFLICTS
        lines = conflicts[:_MAX_LISTED_CONFLICTS] + [f"So it is for {rest:,} more."] * (rest > 0)
        raise ManifestError(
            "The manifest would put a patient in two splits:\n  " + "\n  ".join(lines) + "\n"
            "Choose one:\n"
            "  Take that row out. The patient stays where they are.\n"
            "  Empty its split cell. The slide joins the patient's others; but outlines that began "
            "as a model's own inflate its score in val or test.\n"
            "  Write that split in all of the patient's rows. The patient moves, and the next new "
            "patient takes their place."
        )


def _kept_splits(entries: Sequence[Entry], earlier: Mapping[str, Splits]) -> dict[str, Splits]:
    """Return where each known patient stays.

    Where their slides lay apart, train wins over val and val over test: no slide is then scored
    that an earlier model learnt from. With folds the first one decides, since its model ships,
    and the patient still tests in one fold.
    """
    kept = {}
    for patient, own in by_patient(entries).items():
        if counts := Counter(earlier[entry.name] for entry in own if entry.name in earlier):
            kept[patient] = min((SPLITS.index(one[0]), -n, one) for one, n in counts.items())[2]
    return kept


def _draw(
    entries: Sequence[Entry],
    settings: SplitSettings,
    given: Mapping[str, str],
    kept: Mapping[str, Splits],
    folds: int,
) -> dict[str, Splits]:
    """Return the splits of labelled patients who are given none; new ones fill the shares up."""
    free = {entry.patient_key for entry in entries if entry.has_labels} - given.keys()
    order = sorted(free, key=lambda patient: digest(settings.seed, patient))
    drawn = [{p: kept[p][fold] for p in order if p in kept} for fold in range(folds)]
    labels = {entry.patient_key: entry.label for entry in sorted(entries, key=lambda e: e.name)}
    unless_named = 0 if "test" in given.values() else USUAL_TEST_SHARE
    shares = {"test": unless_named if settings.test is None else settings.test, "val": settings.val}
    if folds > 1:
        _assign_test_folds([entry for entry in entries if entry.patient_key in free], order, drawn)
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
    return {patient: tuple(fold[patient] for fold in drawn) for patient in free}


def _draw_rescanned(
    entries: Sequence[Entry],
    settings: SplitSettings,
    placed: Collection[str],
    kept: Mapping[str, Splits],
    folds: int,
) -> dict[str, Splits]:
    """Return the splits of unlabelled patients with rescans, evenly for each set of domains."""
    domains = defaultdict[str, set[str | None]](set)
    for scans in by_section(entries):
        if len(scans) > 1 and scans[0].patient_key not in placed:
            domains[scans[0].patient_key] |= {scan.domain for scan in scans}
    groups = defaultdict(list)
    for patient in sorted(domains, key=lambda patient: digest(settings.seed, patient)):
        groups[frozenset(domains[patient])].append(patient)
    drawn: dict[str, Splits] = {}
    for patients in groups.values():
        own = {patient: kept[patient] for patient in patients if patient in kept}
        for patient in (patient for patient in patients if patient not in kept):
            own[patient] = _next_place(list(own.values()), len(patients), settings, folds)
        drawn |= own
    return drawn


def _next_place(taken: list[Splits], count: int, settings: SplitSettings, folds: int) -> Splits:
    """In every fold one section at least trains; the second tests, and the third validates."""
    test = USUAL_TEST_SHARE if settings.test is None else settings.test
    loads = [Counter(splits[fold] for splits in taken) for fold in range(folds)]
    tests_in = min(range(folds), key=lambda fold: loads[fold]["test"])

    def place(fold: int) -> str:
        def lacks(split: str, share: float, least_count: int) -> bool:
            wanted = max(round(share * count), 1) if share and count >= least_count else 0
            return loads[fold][split] < wanted

        if (fold == tests_in and count > 1) if folds > 1 else lacks("test", test, 2):
            return "test"
        return "val" if lacks("val", settings.val, 3) else "train"

    return tuple(map(place, range(folds)))


def _interleaved(patients: list[str], labels: Mapping[str, str | None]) -> list[str]:
    """Reorder so that any start holds each label, and in about its share."""
    by_label = defaultdict(list)
    for patient in patients:
        by_label[labels[patient]].append(patient)
    places = {p: (n + 0.5) / len(same) for same in by_label.values() for n, p in enumerate(same)}
    places |= {same[0]: 0 for same in by_label.values()}
    return sorted(patients, key=places.__getitem__)


def _assign_test_folds(entries: Sequence[Entry], order: Sequence[str], drawn: list[Drawn]) -> None:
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
