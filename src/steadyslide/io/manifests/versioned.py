"""A project reads only files in its data folder, since DVC versions those and no others."""

import os
from collections.abc import Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from steadyslide.core.errors import ManifestError, name_some
from steadyslide.io.manifests.draft import as_cell, write_manifest
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.manifests.manifest import (
    MANIFEST_NAME,
    find_manifest,
    read_manifest,
    require_files,
)
from steadyslide.io.slides.files import sampled_digest
from steadyslide.io.slides.scenes import slide_exists


def read_versioned(manifest: Path) -> list[Entry]:
    """Read a project's manifest. A path that leaves its folder stands for the copy inside it."""
    data, entries, outside = manifest.parent, read_manifest(manifest), []
    # No file may stand for two: masks/a.png, if it is gone, is not a.png.
    originals = {path: path for e in entries for path in (e.slide, e.annotation)}
    real = cache(lambda folder: Path(os.path.realpath(folder)))

    def is_versioned(path: Path) -> bool:
        # DVC reads through a link to a file, but passes over a link to a folder.
        folder = path if os.path.isdir(path) else path.parent  # noqa: PTH112 - overlong names
        return real(folder).is_relative_to(real(data))

    def versioned(path: Path) -> Path:
        if is_versioned(path):
            return path
        copy = _copy_in(data, path)
        if copy and is_versioned(copy) and originals.setdefault(copy, path) == path:
            return copy
        outside.append(path)
        return path

    entries = [
        replace(e, slide=versioned(e.slide), annotation=e.annotation and versioned(e.annotation))
        for e in entries
    ]
    if outside:
        require_files(entries, manifest)
        raise _unversioned(outside, manifest)
    return entries


def point_at_copy(source: Path, data: Path) -> int:
    """Rewrite the paths in a copied manifest that lead to the originals, and return how many."""
    if not (manifest := find_manifest(source)):
        return 0
    entries, outside, count = read_manifest(manifest), [], 0
    require_files(entries, manifest)
    rows = [dict(entry.columns) for entry in entries]
    for entry, row in zip(entries, rows, strict=True):
        for column, path in (("slide", entry.slide), ("annotation", entry.annotation)):
            written = Path(row.get(column, "").strip('"').replace("\\", "/"))
            if path and (written.is_absolute() or ".." in written.parts):
                if copy := _copy_in(data, path):
                    row[column], count = as_cell(copy.relative_to(data)), count + 1
                else:
                    outside.append(path)
    if outside:
        raise _unversioned(outside, manifest)
    if count:
        (data / manifest.name).unlink()
        write_manifest(data / MANIFEST_NAME, rows)
    return count


def _copy_in(data: Path, original: Path) -> Path | None:
    """Return the identical file whose path ends most like the original's, which may be gone."""
    plain = Path(os.path.normpath(original))
    parts = [part for part in plain.parts if part not in ("..", plain.anchor)]
    for copy in filter(slide_exists, (data.joinpath(*parts[n:]) for n in range(len(parts)))):
        if not slide_exists(original) or sampled_digest(copy) == sampled_digest(original):
            return copy
    return None


def _unversioned(outside: Sequence[Path], manifest: Path) -> ManifestError:
    return ManifestError(
        f"{manifest} names files that DVC can't version: {name_some(map(str, outside), 3)}. "
        f"They lie outside {manifest.parent} or in a linked folder, and have no identical copy "
        "inside it. Copy or link each file there, and give its path relative to the manifest."
    )
