"""Spreadsheets as people save them, read as rows of text."""

import csv
import io
import zipfile
import zlib
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime, time
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from steadyslide.core.errors import PARSER_ERRORS, ManifestError, name_some
from steadyslide.settings.labels import name_key

MAX_BYTES = 256 << 20

_DELIMITERS = ",;\t"
_HEADER_WITHIN = 50
_DAMAGE = (csv.Error, zipfile.BadZipFile, zlib.error, EOFError, *PARSER_ERRORS)


class Row(NamedTuple):
    line: int  # as an editor or Excel numbers it
    cells: list[str]


def read_table(path: Path, columns: Sequence[str]) -> list[Row]:
    """Return the header and the rows below it that aren't empty.

    The header is the row that names the first of `columns`, and the most of the others. Finding
    it settles the sheet or the delimiter, and passes over any title.
    """
    try:
        _require_size(path, path.stat().st_size)
        content = path.read_bytes()
        if content.startswith(b"\xd0\xcf\x11\xe0"):
            raise ManifestError(f"{path} is an old or encrypted Excel file. Save it as CSV.")
        read = _read_workbook if content.startswith(b"PK\3\4") else _read_text
        return [row for row in read(path, content, columns) if any(row.cells)]
    except OSError as error:
        raise ManifestError(f"Cannot read {path}: {error.strerror or error}.") from error
    except _DAMAGE as error:
        raise ManifestError(f"Cannot read {path}: {error}. Save it again as CSV.") from error


def _require_size(path: Path, size: int) -> None:
    if size > MAX_BYTES:
        raise ManifestError(f"{path} holds over {MAX_BYTES >> 20} MiB. Split it into smaller ones.")


def _find_header(
    path: Path, tables: Iterable[Iterable[list[str]]], columns: Sequence[str]
) -> tuple[int, int]:
    """Return which table has the header, and how many rows lie above it."""
    best, most, first_row = None, 0, list[str]()
    for table, rows in enumerate(tables):
        for above, cells in enumerate(islice(rows, _HEADER_WITHIN)):
            first_row = first_row or [cell[:40] for cell in cells if cell]
            known = set(map(name_key, cells)).intersection(columns)
            if columns[0] in known and len(known) > most:
                best, most = (table, above), len(known)
    if best is None:
        found = f"it begins with {name_some(map(repr, first_row))}" if first_row else "it is empty"
        raise ManifestError(f"{path} has no column named {columns[0]}; {found}. Add that header.")
    return best


def _read_text(path: Path, content: bytes, columns: Sequence[str]) -> Iterator[Row]:
    from ftfy import guess_bytes

    lines = io.StringIO(guess_bytes(content)[0].lstrip("\ufeff"), newline="").readlines()

    def split(delimiter: str) -> Iterator[list[str]]:
        for line in lines:
            yield next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))

    choice, above = _find_header(path, map(split, _DELIMITERS), columns)
    # Strict, or a stray quote would swallow the rows below it.
    reader = csv.reader(
        lines[above:], delimiter=_DELIMITERS[choice], skipinitialspace=True, strict=True
    )
    line, width = above + 1, 0
    try:
        for cells in reader:
            row, width = Row(line, [cell.strip() for cell in cells]), width or len(cells)
            if any(row.cells[width:]):
                raise ManifestError(
                    f"{path}, line {line}: more cells than the header's {width}. Put quotes "
                    "around a value that holds the separator, such as a decimal comma."
                )
            yield row
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise ManifestError(f"{path}, line {line}: {error}. Look for a stray quote.") from error


def _read_workbook(path: Path, content: bytes, columns: Sequence[str]) -> Iterator[Row]:
    import openpyxl

    members = zipfile.ZipFile(io.BytesIO(content)).infolist()
    _require_size(path, sum(member.file_size for member in members))
    workbook = openpyxl.load_workbook(io.BytesIO(content), read_only=True, data_only=True)
    sheets = [sheet for sheet in workbook.worksheets if sheet.sheet_state == "visible"]
    choice, above = _find_header(path, map(_sheet_rows, sheets), columns)
    for line, cells in enumerate(islice(_sheet_rows(sheets[choice]), above, None), above + 1):
        yield Row(line, cells)


def _sheet_rows(sheet: Any) -> Iterator[list[str]]:
    sheet.reset_dimensions()  # Some programs state them wrongly, which would drop rows.
    return (list(map(_shown, row)) for row in sheet.iter_rows())


def _shown(cell: Any) -> str:
    """Return a cell as Excel shows it: 7 in the format 000 is patient 007."""
    value = cell.value
    if isinstance(value, datetime) and value.time() == time():
        value = value.date()
    if isinstance(value, int | float) and not isinstance(value, bool) and value % 1 == 0:
        digits = len(cell.number_format) if set(cell.number_format) == {"0"} else 1
        return f"{int(value):0{digits}}"
    return "" if value is None else str(value).strip()
