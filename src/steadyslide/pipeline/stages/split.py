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
    settings = project.params.split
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
    drawn = earlier["drawn"] if earlier.get("settings") == settings.model_dump() else {}
    dealt = deal(entries, settings, drawn)
    slides = {
        entry.name: {"patient": entry.patient, "domain": entry.domain, "split": entry.split}
        for entry in sorted(dealt.entries, key=lambda entry: entry.name)
    }
    rows = [{"slide": name} | fields for name, fields in slides.items()]
    write_table(project.splits.with_suffix(".csv"), rows)
    record = {"settings": settings.model_dump(), "drawn": dealt.drawn, "slides": slides}
    write_json(project.splits, record)
    patients = Counter(split for split, _ in {(e.split, e.patient) for e in dealt.entries})
    return "Patients: " + ", ".join(f"{patients[name]} {name}" for name in SPLITS) + "."


def _is_within(path: Path, folder: Path) -> bool:
    # Links are not followed: DVC does see what a link inside data/ points to.
    return Path(os.path.normpath(path.absolute())).is_relative_to(folder.absolute())
