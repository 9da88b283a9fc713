"""Whole-file writes and content hashes."""

import csv
import hashlib
import io
import json
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from uuid import uuid4


@contextmanager
def drafting(target: Path) -> Iterator[Path]:
    """Yield a hidden path to write a file or a new folder to; it becomes `target` when whole."""
    target.parent.mkdir(parents=True, exist_ok=True)
    suffixes = "".join(target.suffixes[-2:])  # libraries pick the format by them
    draft = target.with_name(f".{uuid4().hex}.part{suffixes}")
    try:
        yield draft
        draft.replace(target)
    finally:
        if draft.is_dir():
            shutil.rmtree(draft)
        draft.unlink(missing_ok=True)


def write_text(target: Path, text: str) -> None:
    with drafting(target) as draft:
        # File names can be any bytes.
        draft.write_text(text, "utf-8", "backslashreplace", newline="")


def write_json(target: Path, content: object) -> None:
    write_text(target, json.dumps(content, indent=2, ensure_ascii=False, allow_nan=False) + "\n")


def write_yaml(target: Path, content: object) -> None:
    from ruamel.yaml import YAML

    YAML().dump(content, text := io.StringIO())  # given a path, it writes the system's code page
    write_text(target, text.getvalue())


def write_csv(target: Path, lines: Iterable[Iterable[object]]) -> None:
    table = io.StringIO()
    csv.writer(table).writerows(lines)
    text = table.getvalue()
    # Without the mark, Excel misreads accents.
    write_text(target, text if text.isascii() else "\ufeff" + text)


def file_digest(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def digest(*parts: object) -> str:
    """Return a hash of JSON-like values; anything else counts as its text."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()


@cache
def code_digest(*parts: str) -> str:
    """Return a hash of the package's named modules and folders, or of all of it."""
    package = Path(__file__).parents[1]
    roots = [package / part for part in parts] or [package]
    paths = [path for root in roots for path in (root, *root.rglob("*"))]
    sources = sorted(path for path in paths if path.is_file() and path.parent.name != "__pycache__")
    return digest([file_digest(path) for path in sources])
