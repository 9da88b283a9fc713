"""One manifest for several folders of data."""

from collections.abc import Mapping
from pathlib import Path

from steadyslide.io.manifests.draft import as_cell, write_manifest
from steadyslide.io.manifests.manifest import MANIFEST_NAME, find_manifest
from steadyslide.io.manifests.versioned import read_versioned


def join_manifests(folders: list[Path], data: Path) -> None:
    """Move the rows of its subfolders' manifests into one, so that no copy goes stale."""
    rows: list[Mapping[str, object]] = []
    for manifest in filter(None, map(find_manifest, folders)):
        for entry in read_versioned(manifest):
            paths = {"slide": entry.slide, "annotation": entry.annotation}
            own = {key: as_cell(path.relative_to(data)) for key, path in paths.items() if path}
            rows.append(entry.columns | own)
        manifest.unlink()
    columns = dict.fromkeys((name for row in rows for name in row), "")
    write_manifest(data / MANIFEST_NAME, [{**columns, **row} for row in rows])
