"""Removing the outputs of runs that have left params.yaml.

DVC neither deletes nor pushes them, so they would make every clone stale.
"""

import hashlib
import json
import os
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from ruamel.yaml import YAML

from steadyslide.pipeline.project import Project


def remove_former_runs(project: Project) -> None:
    """Delete only files that are still as dvc.lock recorded them."""
    lock = project.root / "dvc.lock"
    stages = YAML(typ="safe").load(lock)["stages"] if lock.exists() else {}
    for name, stage in stages.items():
        kind, _, run = name.partition("@")
        if kind not in ("train", "evaluate") or run in project.params.runs:
            continue
        for out in (out for out in stage["outs"] if (project.root / out["path"]).exists()):
            top = project.root / out["path"]
            for path, md5 in _recorded_files(project, top, out["md5"]):
                if path.is_file() and hashlib.md5(path.read_bytes()).hexdigest() == md5:
                    path.unlink()
                    with suppress(OSError):  # it stops at the first that holds something
                        os.removedirs(path.parent)


def _recorded_files(project: Project, top: Path, md5: str) -> Iterator[tuple[Path, str]]:
    if not md5.endswith(".dir"):
        yield top, md5
        return
    from dvc.repo import Repo

    with Repo(str(project.root)) as repo:
        listing = Path(repo.cache.local.oid_to_path(md5))
    for file in json.loads(listing.read_bytes()) if listing.exists() else ():
        yield top / file["relpath"], file["md5"]
