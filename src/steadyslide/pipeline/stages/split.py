"""The stage `split`."""

import logging
import os
from collections import Counter
from pathlib import Path

from steadyslide.batch.table import write_table
from steadyslide.cohort.manifest import read_manifest, require_files
from steadyslide.cohort.splits import SPLITS, deal
from steadyslide.files import write_json
from steadyslide.pipeline.project import Project

logger = logging.getLogger(__name__)


def split(project: Project) -> str:
    settings, folds = project.params.split, project.params.folds
    entries = read_manifest(project.manifest)
    require_files(entries, project.manifest)
    files = [path for entry in entries for path in (entry.slide, entry.annotation) if path]
    if outside := [path for path in files if not _is_within(path, project.data)]:
        logger.warning(
            "%d files, such as %s, lie outside data/, where DVC can't see them change.",
            len(outside),
            outside[0],
        )
    earlier = project.read(project.splits) if project.splits.exists() else {}
    rules = settings.model_dump(exclude={"only_fold"}) | {"folds": folds}
    dealt = deal(
        entries, settings, earlier["drawn"] if earlier.get("settings") == rules else [], folds
    )
    by_name = sorted(dealt.entries, key=lambda entry: entry.name)
    slides = {
        entry.name: {"patient": entry.patient, "domain": entry.domain, "splits": entry.splits}
        for entry in by_name
    }
    columns = [f"split_{fold}" for fold in range(folds)] if folds > 1 else ["split"]
    rows = [
        {"slide": entry.name, "patient": entry.patient, "domain": entry.domain}
        | dict(zip(columns, entry.splits, strict=True))
        for entry in by_name
    ]
    write_table(project.splits.with_suffix(".csv"), rows)
    write_json(project.splits, {"settings": rules, "drawn": dealt.drawn, "slides": slides})
    lines = []
    for fold in range(folds):
        counts = Counter(split for split, _ in {(e.splits[fold], e.patient) for e in dealt.entries})
        title = f"Patients of fold {fold}" if folds > 1 else "Patients"
        lines.append(f"{title}: " + ", ".join(f"{counts[name]} {name}" for name in SPLITS) + ".")
    return "\n".join(lines)


def _is_within(path: Path, folder: Path) -> bool:
    # Links are not followed: DVC does see what a link inside data/ points to.
    return Path(os.path.normpath(path.absolute())).is_relative_to(folder.absolute())
