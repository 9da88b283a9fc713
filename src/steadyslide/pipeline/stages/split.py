"""The stage `split`."""

import logging
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any

from steadyslide.core.files import write_json
from steadyslide.data.splits.assignment import SPLITS, assign, by_patient
from steadyslide.data.splits.history import History, Record
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.manifests.manifest import require_files
from steadyslide.io.manifests.versioned import read_versioned
from steadyslide.io.results.table import write_table
from steadyslide.io.slides.files import sampled_digest, slide_digest
from steadyslide.pipeline.project import Project

logger = logging.getLogger(__name__)


def split(project: Project) -> str:
    settings, folds = project.params.split, project.params.folds
    entries = read_versioned(project.manifest)
    require_files(entries, project.manifest)
    stored = project.read(project.splits) if project.splits.exists() else {}
    rules = settings.model_dump(exclude={"only_fold"}) | {"folds": folds}
    records, lines = [], []
    if stored.get("settings") == rules:
        records = _records(project, stored, entries)
    elif stored:
        lines.append(
            "The settings under split or folds changed, so all patients are assigned anew."
        )
    history = History(records, entries, {e.name: sampled_digest(e.slide) for e in entries})
    assigned = sorted(assign(entries, settings, history.earlier, folds), key=lambda e: e.name)
    lines += history.moves(assigned)
    empty = _empty_splits(assigned, rules)
    if empty and history.earlier:
        logger.warning(
            "No labelled slide is left in %s. Add new patients, or change split.seed in "
            "params.yaml to assign all anew.",
            " or ".join(empty),
        )
    # What `validate` is bound to refuse has trained nothing, so it binds nobody.
    if not empty and all(
        len({e.splits for e in own}) == 1 for own in by_patient(assigned).values()
    ):
        records = history.updated(assigned)
    _write(project, assigned, rules, records)
    for fold in range(folds):
        counts = Counter(split for split, _ in {(e.splits[fold], e.patient) for e in assigned})
        title = f"Patients of fold {fold}" if folds > 1 else "Patients"
        lines.append(f"{title}: " + ", ".join(f"{counts[name]} {name}" for name in SPLITS) + ".")
    return "\n".join(lines)


def _empty_splits(assigned: Sequence[Entry], rules: Mapping[str, Any]) -> list[str]:
    """Return the splits that have a share, but in some fold no labelled slide."""
    filled = {place for entry in assigned if entry.has_labels for place in enumerate(entry.splits)}
    return [
        name
        for name in SPLITS
        if rules.get(name) != 0 and any((n, name) not in filled for n in range(rules["folds"]))
    ]


def _records(project: Project, stored: Mapping[str, Any], entries: Sequence[Entry]) -> list[Record]:
    if "history" in stored:
        return [Record(**one | {"splits": tuple(one["splits"])}) for one in stored["history"]]
    # Version 0.1.0 knew a slide's content only where it had tiled it.
    listing, slides = project.tiles / "slides.json", stored["slides"]
    tiled = (
        {one["name"]: one["sha256"] for one in project.read(listing)} if listing.exists() else {}
    )
    renamed = {
        slide_digest(e.slide): sampled_digest(e.slide) for e in entries if e.name not in slides
    }
    return [
        Record(
            name, renamed.get(tiled.get(name, "")), one["patient"].casefold(), tuple(one["splits"])
        )
        for name, one in slides.items()
    ]


def _write(
    project: Project, assigned: Sequence[Entry], rules: Mapping[str, Any], records: Sequence[Record]
) -> None:
    folds = rules["folds"]
    columns = [f"split_{fold}" for fold in range(folds)] if folds > 1 else ["split"]
    rows = [
        {"slide": entry.name, "patient": entry.patient, "domain": entry.domain}
        | dict(zip(columns, entry.splits, strict=True))
        for entry in assigned
    ]
    write_table(project.splits.with_suffix(".csv"), rows)
    slides = {
        e.name: {"patient": e.patient, "domain": e.domain, "splits": e.splits} for e in assigned
    }
    history = [record._asdict() for record in records]
    write_json(project.splits, {"settings": rules, "slides": slides, "history": history})
