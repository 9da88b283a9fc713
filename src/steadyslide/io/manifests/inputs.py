"""The slides that a command's inputs stand for: files, folders and manifests."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from glob import escape
from itertools import chain
from pathlib import Path

from steadyslide.core.errors import ManifestError, name_some
from steadyslide.io.annotations.reading import MASK, OUTLINE_SUFFIXES
from steadyslide.io.manifests.draft import is_mask_name, pair_annotations
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.manifests.manifest import MANIFEST_SUFFIXES, find_manifest, read_manifest
from steadyslide.io.slides.backends import dicom
from steadyslide.io.slides.files import group_slides, list_files
from steadyslide.io.slides.slide import scans_of

log = logging.getLogger(__name__)


def gather_annotated(inputs: Sequence[Path], override_mpp: float | None) -> list[Entry]:
    """As `gather_inputs`; a slide that has no row gets the annotation of its name, if any."""
    files = [file for path in inputs for file in path.parent.glob(f"{escape(path.stem)}*.*")]
    entries = gather_inputs(inputs, override_mpp, files)
    paired = pair_annotations([entry.slide for entry in entries if not entry.columns], files)
    return [replace(one, annotation=paired.get(one.slide, one.annotation)) for one in entries]


def gather_inputs(
    inputs: Sequence[Path], override_mpp: float | None, annotations: list[Path] | None = None
) -> list[Entry]:
    """Return each slide once, from slides, folders and manifests; a row's `mpp` goes first.

    Annotations that no row names are added to `annotations`, or else named in a warning.
    """
    slides: dict[str, Entry] = {}
    entries = chain.from_iterable(_entries_of(path, annotations) for path in inputs)
    for entry in chain.from_iterable(map(_by_scene, entries)):
        place = os.path.realpath(entry.slide)
        kept = slides.setdefault(place, entry)
        # A manifest's row says more than a bare path, whichever came first.
        if entry.columns and not kept.columns:
            slides[place], kept, entry = entry, entry, kept
        if os.path.abspath(entry.slide) != os.path.abspath(kept.slide):  # noqa: PTH100
            log.warning("Left out %s: it is the same file as %s.", entry.name, kept.name)
    return [replace(entry, mpp=entry.mpp or override_mpp) for entry in slides.values()]


def _by_scene(entry: Entry) -> list[Entry]:
    """An annotation was drawn on one scene, so its row has to say which."""
    scans = [entry.slide] if entry.annotation else scans_of(entry.slide)
    return [
        replace(entry, slide=scan, name=entry.name + scan.name.removeprefix(entry.slide.name))
        for scan in scans
    ]


def _entries_of(path: Path, annotations: list[Path] | None) -> list[Entry]:
    if not path.is_dir():
        is_manifest = path.suffix.lower() in MANIFEST_SUFFIXES
        return read_manifest(path) if is_manifest else [Entry(path, path.as_posix())]
    manifest = find_manifest(path)
    rows = read_manifest(manifest) if manifest else []
    files = [file for file in list_files(path) if file != manifest]
    unlisted = _unlisted(path, files, rows, annotations)
    entries = rows + [Entry(slide, slide.as_posix()) for slide in unlisted]
    if not entries:
        raise ManifestError(f"{path} holds no slides or images. Check the folder.")
    return entries


def _unlisted(
    folder: Path, files: list[Path], rows: Sequence[Entry], spare: list[Path] | None
) -> list[Path]:
    """Return the slides that no row names, and say why each other such file is left out."""
    listed = {os.path.realpath(row.slide) for row in rows}
    annotations = {os.path.realpath(row.annotation) for row in rows if row.annotation}
    # A manifest of a few slides names only their masks, and the others' lie beside those.
    mask_folders = {row.annotation.parent for row in rows if row.annotation}
    mask_folders -= {folder, *(row.slide.parent for row in rows)}
    slides = group_slides(files)
    companions = set(chain.from_iterable(slides.values()))
    found, left_out = [], defaultdict[str, list[str]](list)
    for file in files:
        suffix, name = file.suffix.lower(), file.relative_to(folder)
        # A row can name any file of a DICOM series, or its folder.
        aliases = [
            file,
            *slides.get(file, ()),
            *[file.parent] * (file in slides and dicom.is_dicom(file)),
        ]
        places = set(map(os.path.realpath, aliases))
        if file in companions or places & listed or places & annotations:
            continue
        is_among_masks = file.parent in mask_folders and suffix in MASK.suffixes
        if suffix in OUTLINE_SUFFIXES or is_mask_name(name) or is_among_masks:
            left_out["annotations"].append(name.as_posix())
        elif file not in slides:
            left_out[f"not slides ({suffix or 'no suffix'})"].append(name.as_posix())
        else:
            found.append(file)
    if spare is not None:
        spare += [folder / name for name in left_out.pop("annotations", ())]
    for reason, names in left_out.items():
        log.warning("Left out of %s, as %s: %s.", folder, reason, name_some(names))
    return found
