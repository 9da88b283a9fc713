"""The manifest: one row for each slide."""

import logging
import os
import re
import unicodedata
from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from itertools import zip_longest
from pathlib import Path

from steadyslide.core.errors import ManifestError, list_faults, name_some
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.manifests.paths import PathFinder
from steadyslide.io.manifests.tables import read_table
from steadyslide.io.slides.scenes import slide_exists
from steadyslide.settings.labels import name_key

MANIFEST_NAME = "manifest.csv"
COLUMNS = ("slide", "annotation", "label", "patient", "section", "domain", "split", "mpp")

MANIFEST_SUFFIXES = (".csv", ".tsv", ".txt", ".xlsx", ".xlsm", ".xls")
SPLIT_NAMES = {
    **dict.fromkeys(["train", "training"], "train"),
    **dict.fromkeys(["val", "valid", "validation"], "val"),
    **dict.fromkeys(["test", "testing"], "test"),
}
# As R and Excel write a gap. Not for patients, labels or domains, where NA is a name.
_MISSING = ("", "na", "n/a", "#n/a", "nan", "null", "none", "-")
_MPP = re.compile(r"(\d*[.,]?\d+(?:e[-+]?\d{1,2})?) ?(?:[μu]m(?:/px|/pixel)?)?")

log = logging.getLogger(__name__)


def find_manifest(folder: Path) -> Path | None:
    """Return the folder's manifest, whichever way it was saved."""
    names = {f"manifest{suffix}" for suffix in MANIFEST_SUFFIXES}
    found = sorted(path for path in folder.glob("[mM]*") if path.name.lower() in names)
    if len(found) > 1:
        listed = " and ".join(path.name for path in found)
        raise ManifestError(f"{folder} holds {listed}. Keep the one that is current.")
    return found[0] if found else None


def read_manifest(path: Path) -> list[Entry]:
    """Read a CSV or .xlsx manifest; see `require_files` for whether its files exist."""
    finder, entries = PathFinder(path.parent), []
    first_lines, faults = dict[str, int](), []
    for line, row in _read_rows(path):
        try:
            entry = _to_entry(row, finder)
            first = first_lines.setdefault(os.path.normpath(entry.slide), line)
            if first != line:
                raise ValueError(f"{entry.name} is on line {first} too. Keep one row for it")
        except ValueError as error:
            faults.append(f"{path}, line {line}: {error}.")
        else:
            entries.append(entry)
    if faults:
        raise ManifestError(list_faults(faults))
    if not entries:
        raise ManifestError(f"{path} lists no slides. Add one row for each, below the header.")
    return entries


def require_files(entries: Sequence[Entry], manifest: Path) -> None:
    paths = (path for entry in entries for path in entry.files)
    if missing := [str(path) for path in paths if not slide_exists(path)]:
        raise ManifestError(
            f"{manifest} names files that do not exist: {name_some(missing)}. "
            "Correct those rows; paths are relative to the manifest's folder."
        )


def _read_rows(path: Path) -> Iterator[tuple[int, dict[str, str]]]:
    header, *body = read_table(path, COLUMNS)
    names = [name_key(cell) if name_key(cell) in COLUMNS else cell for cell in header.cells]
    _check_header(path, [name for name in names if name])
    unheaded = []
    for line, cells in body:
        if cells != header.cells:  # Joined manifests repeat it.
            row = list(zip_longest(names, cells, fillvalue=""))
            unheaded += [f"{cell!r} (line {line})" for name, cell in row if cell and not name]
            yield line, {name: cell for name, cell in row if name}
    if unheaded:
        log.warning("%s: cells under no header are not used: %s.", path, name_some(unheaded))


def _check_header(path: Path, names: list[str]) -> None:
    seen = set()
    for name in names:
        if name in seen:
            raise ManifestError(f"{path} has two columns named {name}. Rename or remove one.")
        seen.add(name)
    absent = [column for column in COLUMNS if column not in seen]
    for name in seen.difference(COLUMNS):
        for column in get_close_matches(name_key(name), absent, n=1, cutoff=0.8):
            log.warning("%s: column %r is not used. Did you mean %s?", path, name, column)


def _to_entry(row: dict[str, str], finder: PathFinder) -> Entry:
    def name(column: str) -> str | None:
        return unicodedata.normalize("NFC", row.get(column, "")) or None

    def given(column: str) -> str | None:
        return None if row.get(column, "").casefold() in _MISSING else row[column]

    if not row["slide"]:
        raise ValueError("it names no slide. Fill it in, or remove the row")
    annotation, split, mpp = given("annotation"), given("split"), given("mpp")
    if split and split.casefold() not in SPLIT_NAMES:
        raise ValueError(f"split is {split!r}. Use train, val or test, or leave it empty")
    slide = _to_posix(row["slide"])
    return Entry(
        slide=finder.find(slide),
        name=slide,
        annotation=finder.find(_to_posix(annotation)) if annotation else None,
        label=name("label"),
        patient=name("patient"),
        section=name("section") if given("section") else None,
        domain=name("domain"),
        split=SPLIT_NAMES[split.casefold()] if split else None,
        mpp=_to_mpp(mpp) if mpp else None,
        columns=row,
    )


def _to_posix(written: str) -> str:
    if re.search("[\0\r\n]", written):
        raise ValueError(f"{written[:60]!r} is not a path. Give one file in each cell")
    return written.strip('"').replace("\\", "/")  # Windows' "Copy as path" adds quotes.


def _to_mpp(text: str) -> float:
    number = _MPP.fullmatch(name_key(text))
    if not number or not (mpp := float(number[1].replace(",", "."))):
        raise ValueError(f"mpp is {text!r}. Give micrometres per pixel, such as 0.5")
    return mpp
