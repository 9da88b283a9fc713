"""Adding the viewer's strokes to a project: their slides, their outlines, and their rows."""

import csv
import io
import os
import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path
from typing import NamedTuple

from filelock import FileLock

from steadyslide.core.errors import OutputError, SettingsError, name_some
from steadyslide.core.files import drafting
from steadyslide.io.annotations.drawing import Stroke, read_drawing, visible_shapes, write_drawing
from steadyslide.io.manifests.draft import as_cell, write_manifest
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.manifests.manifest import MANIFEST_NAME
from steadyslide.io.manifests.versioned import read_versioned
from steadyslide.io.results.table import as_text
from steadyslide.io.slides.files import files_of, main_file, sampled_digest, slide_digest
from steadyslide.io.slides.scenes import scene_path, slide_exists, split_scene
from steadyslide.io.slides.slide import open_slide
from steadyslide.pipeline.project import Project
from steadyslide.settings.labels import name_key
from steadyslide.settings.params import Params

FOLDER = "strokes"  # in data/
UNNAMED_TARGET = "target"  # as the viewer calls its first class

_TASKS = "pixels", "tiles"  # to the others, an outline is one object, or where to vote

Row = dict[str, object]


class Example(NamedTuple):
    entry: Entry
    strokes: Sequence[Stroke]
    patient: str


def add_examples(root: Path, examples: Sequence[Example], targets: Sequence[str]) -> list[str]:
    """Return what was done. The manifest changes last, so a failure leaves the project whole."""
    project = Project(root)
    if project.task.name not in _TASKS:
        raise SettingsError(
            f"The task of {root} is {project.task.name}, which can't learn from brushed areas. "
            "Choose a project of pixels or tiles."
        )
    renamed = [_fitted(example, project.params, targets) for example in examples]
    with FileLock(project.root / ".dvc" / "tmp" / "strokes.lock"):
        entries = read_versioned(project.manifest)
        rows: list[Row] = [dict(entry.columns) for entry in entries]
        lines = [_add(project, example, entries, rows) for example in renamed]
        if rows != [entry.columns for entry in entries]:
            lines += _rewrite(project.manifest, entries, rows)
    return [*lines, f"Next, run `dvc repro` in {root}."]


def _fitted(example: Example, params: Params, targets: Sequence[str]) -> Example:
    """A class that the project lists keeps its name and has the project's meaning."""
    labels, meanings = params.labels, params.labels.meanings()

    def name(own: str) -> str:
        if name_key(own) in meanings:
            return own
        if own not in targets:
            return "other"
        if name_key(own) == UNNAMED_TARGET and len(labels.targets) == 1 and len(targets) == 1:
            return labels.class_names[1]
        raise SettingsError(
            f"The project has no class {own}: it finds {name_some(labels.targets)}. Rename the "
            "class here, or list it under labels in params.yaml."
        )

    done = [stroke for stroke in example.strokes if not stroke.undone]
    with open_slide(example.entry.slide, example.entry.mpp) as slide:
        slide.grid(params.tile.mpp)  # refuses a slide without a believable µm/px
        shown = {str(shape.name) for shape in visible_shapes(done, slide)}
    # A class that has been painted over, wholly, now acts as the eraser did.
    names = {own: name(own) for own in shown}
    strokes = [one.model_copy(update={"name": names.get(one.name or "")}) for one in done]
    return example._replace(strokes=strokes)


def _add(project: Project, example: Example, entries: Sequence[Entry], rows: list[Row]) -> str:
    entry, data = example.entry, project.data
    place = data / FOLDER / f"{entry.slide.stem[:80]}-{sampled_digest(entry.slide)[:8]}"
    outlines = place / "strokes.geojson"
    at = next((n for n, known in enumerate(entries) if _is_same(known.slide, entry.slide)), None)
    known = None if at is None else entries[at]
    if known and known.has_labels and known.annotation != outlines:
        return f"{entry.name}: left out, because the project has labels for it already."
    with open_slide(entry.slide, entry.mpp) as slide:
        if os.path.lexists(outlines) and read_drawing(outlines, slide) is None:
            return f"{entry.name}: left out, because you have edited {outlines}."
        write_drawing(outlines, example.strokes, slide)
    cell = as_cell(outlines.relative_to(data))
    if at is not None:
        rows[at]["annotation"] = cell
        return f"{entry.name}: its row now has these strokes."
    patient = example.patient.strip()
    is_new_patient = all(patient.casefold() != known.patient_key for known in entries)
    # Among complete outlines, strokes would only weaken the scores. A patient's split stands.
    split = "train" if is_new_patient and not project.params.labels.sparse else None
    row: Row = {"slide": as_cell(_copied(entry.slide, place).relative_to(data)), "annotation": cell}
    texts = {"patient": patient, "section": entry.section, "domain": entry.domain}
    row |= {column: as_text(text) for column, text in texts.items() if text}
    rows.append(
        row | {key: value for key, value in (("split", split), ("mpp", entry.mpp)) if value}
    )
    return f"{entry.name}: copied to {place}{', for training' * bool(split)}."


def _is_same(known: Path, slide: Path) -> bool:
    if (
        not slide_exists(known)
        or main_file(known).stat().st_size != main_file(slide).stat().st_size
    ):
        return False
    if os.path.realpath(known) == os.path.realpath(slide):
        return True
    is_alike = sampled_digest(known) == sampled_digest(slide)
    return is_alike and slide_digest(known) == slide_digest(slide)


def _copied(slide: Path, folder: Path) -> Path:
    main, (_, scene) = main_file(slide), split_scene(slide)
    for file in files_of(main):
        copy = folder / file.relative_to(main.parent)
        if copy.exists() and sampled_digest(copy) != sampled_digest(file):
            raise OutputError(f"{copy} exists, and is not a copy of {file}. Move it.")
        with drafting(copy) as draft:
            shutil.copyfile(file, draft)
    return folder / main.name if scene is None else scene_path(folder / main.name, scene)


def _rewrite(manifest: Path, entries: Sequence[Entry], rows: Sequence[Row]) -> list[str]:
    """Keep a copy of a manifest that holds more than plain CSV of its rows would."""
    plain = [list(entries[0].columns), *(list(entry.columns.values()) for entry in entries)]
    text = manifest.read_bytes().decode("utf-8-sig", "replace")
    target, lines = manifest.with_name(MANIFEST_NAME), []
    if manifest != target or list(csv.reader(io.StringIO(text, newline=""))) != plain:
        names = (manifest.with_name(f"former-{n}-{manifest.name}") for n in count(1))
        kept = shutil.copyfile(manifest, next(name for name in names if not name.exists()))
        lines.append(f"The manifest is now plain CSV, as {target}. The former one is {kept}.")
    columns = dict.fromkeys((name for row in rows for name in row), "")
    write_manifest(target, [columns | row for row in rows])
    if not manifest.samefile(target):
        manifest.unlink()
    return lines
