"""A slide's result folder: its name, and replacing it whole without touching anyone's files."""

import json
import logging
import re
from collections import Counter
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any
from uuid import uuid4

from steadyslide.core.errors import OutputError
from steadyslide.core.files import digest, file_digest
from steadyslide.io.slides.scenes import slide_exists, split_scene

logger = logging.getLogger(__name__)

Summary = dict[str, Any]

SUMMARY = "summary.json"
STATE_FOLDER = ".steadyslide"  # in --out: the lock, the ledger and drafts
_EDITABLE = {".geojson", ".ndpa"}  # what a user may correct in a viewer and save in place
_RESERVED = {"summary.csv", "index.html"}
_MAX_NAME_BYTES = 200


def read_summary(folder: Path) -> Summary | None:
    """Return the summary of a folder that we wrote."""
    try:
        summary = json.loads((folder / SUMMARY).read_bytes())
    except (OSError, ValueError):
        return None
    return summary if isinstance(summary, dict) and "provenance" in summary else None


def is_current(folder: Path, key: str) -> bool:
    """Say whether the folder holds the whole result that `key` stands for."""
    summary = read_summary(folder)
    if summary is None or summary["provenance"]["key"] != key:
        return False
    return all(
        path.is_file() and (path.suffix in _EDITABLE or file_digest(path) == recorded)
        for name, recorded in summary["provenance"]["files"].items()
        for path in [folder / name]
    )


def choose_folders(
    slides: Sequence[Path], out: Path, content_digest: Callable[[Path], str | None]
) -> list[Path]:
    """Name each folder after its slide; where names collide, add a hash of the slide's path."""
    stems = [_safe_stem(slide) for slide in slides]
    uses = Counter(stem.casefold() for stem in stems)

    def choose(slide: Path, stem: str) -> Path:
        distinct = out / f"{stem}-{digest(slide)[:8]}"
        owner = (read_summary(out / stem) or {}).get("provenance")
        if owner and owner["slide_path"] == str(slide):
            return out / stem
        if uses[stem.casefold()] > 1 or stem.casefold() in _RESERVED or distinct.exists():
            return distinct
        has_moved = owner and not slide_exists(Path(owner["slide_path"]))
        if owner and not (has_moved and owner["slide_sha256"] == content_digest(slide)):
            return distinct
        return out / stem

    return [choose(slide, stem) for slide, stem in zip(slides, stems, strict=True)]


def require_replaceable(folder: Path, command: str, names: Sequence[str]) -> None:
    """Refuse to write `names` over a user's files, or over another command's result."""
    record = (read_summary(folder) or {}).get("provenance", {"command": command, "files": {}})
    if record["command"] != command:
        raise OutputError(
            f"{folder} holds a result of `{record['command']}`. Choose another --out."
        )
    if folder.is_symlink() or folder.is_file():
        raise OutputError(f"{folder} is a link or a file. Move it, or choose another --out.")
    for name in names:
        path = folder / name
        may_be_damaged = name in record["files"] and path.suffix not in _EDITABLE
        if path.exists() and not (may_be_damaged or _is_ours(path, folder)):
            raise OutputError(
                f"{path} was made or edited by you, and won't be overwritten. "
                "Move it, or choose another --out."
            )


def publish(draft: Path, folder: Path, backups: Path) -> None:
    """Swap `draft` in for `folder`. After any crash, `recover` completes or undoes it."""
    if folder.exists():
        folder.rename(backups / folder.name)
    draft.rename(folder)
    recover(backups, folder.parent)


def recover(backups: Path, out: Path) -> None:
    for old in backups.iterdir():
        folder = out / old.name
        if not folder.exists():
            old.rename(folder)
            continue
        # The summary goes last, because it says which files are ours.
        for path in sorted(old.iterdir(), key=lambda path: path.name == SUMMARY):
            if _is_ours(path, old):
                path.unlink()
            elif (folder / path.name).exists():  # damaged or edited: there is no telling
                kept = path.rename(folder / f"{path.stem}.changed-{uuid4().hex[:6]}{path.suffix}")
                logger.warning(
                    "%s had changed since it was written; it is now %s.", path.name, kept
                )
            else:
                path.rename(folder / path.name)
        old.rmdir()


def _is_ours(path: Path, folder: Path) -> bool:
    summary = read_summary(folder)
    if summary is None or not path.is_file():
        return False
    recorded = summary["provenance"]["files"].get(path.name)
    return path.name == SUMMARY or bool(recorded and file_digest(path) == recorded)


def _safe_stem(slide: Path) -> str:
    file, scene = split_scene(slide)
    stem = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", file.stem).strip(". ")
    stem = stem.encode(errors="replace")[:_MAX_NAME_BYTES].decode(errors="ignore") or "slide"
    return stem if scene is None else f"{stem}-scene{scene}"
