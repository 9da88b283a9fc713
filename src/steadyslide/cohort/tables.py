"""Spreadsheets as people save them, read as rows of text."""

import csv
import io
import zipfile
from collections.abc import Iterator
from datetime import datetime, time
from pathlib import Path
from typing import Any

from steadyslide.errors import ManifestError

Rows = Iterator[tuple[int, list[str]]]  # each with the line number that an editor shows

MAX_BYTES = 256 << 20

_DELIMITERS = ",;\t"


def read_tables(path: Path) -> Iterator[Rows]:
    """Yield each table that the file may be: one for each sheet, or for each delimiter."""
    from ftfy import guess_bytes

    _require_size(path, path.stat().st_size)
    content = path.read_bytes()
    if content.startswith(b"\xd0\xcf\x11\xe0"):
        raise ManifestError(f"{path} is an old or encrypted Excel file. Save it as .xlsx or CSV.")
    if content.startswith(b"PK\3\4"):
        yield from _sheets(path, content)
    else:
        text = guess_bytes(content)[0].lstrip("\ufeff")
        yield from (_lines(text, delimiter) for delimiter in _DELIMITERS)


def _require_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise ManifestError(f"{path} holds over {MAX_BYTES >> 20} MiB. Split it into smaller ones.")


def _lines(text: str, delimiter: str) -> Rows:
    reader = csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
    line = 1
    for cells in reader:
        yield line, [cell.strip() for cell in cells]
        line = reader.line_num + 1


def _sheets(path: Path, content: bytes) -> Iterator[Rows]:
    import openpyxl

    members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    _require_size(path, sum(member.file_size for member in members))
    workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    for sheet in workbook.worksheets:
        if sheet.sheet_state == "visible":
            sheet.reset_dimensions()  # Some programs state them wrongly, which would drop rows.
            yield ((line, list(map(_shown, row))) for line, row in enumerate(sheet.iter_rows(), 1))


def _shown(cell: Any) -> str:
    """Return a cell as Excel shows it: 7 in the format 000 is patient 007."""
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, int | float) and not isinstance(value, bool) and value % 1 == 0:
        return f"{value:.0f}".zfill(len(cell.number_format) * (set(cell.number_format) == {"0"}))
    return "" if value is None else str(value).strip()
