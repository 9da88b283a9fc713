"""Tables for spreadsheets, in which text stays text."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path

from steadyslide.core.files import write_csv

_FORMULA = re.compile(r"(?![+-]?[\d.,]+$)\s*[=+\-@\t\r]")


def flatten(values: Mapping[str, object], prefix: str = "") -> Iterator[tuple[str, object]]:
    """Yield nested values under names joined by "_"; lists of text are joined, others counted."""
    for name, value in values.items():
        if isinstance(value, Mapping):
            yield from flatten(value, f"{prefix}{name}_")
        elif isinstance(value, list | tuple):
            is_text = all(isinstance(item, str) for item in value)
            yield prefix + name, "; ".join(value) if is_text else len(value)
        else:
            yield prefix + name, value


def write_table(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    columns = list(dict.fromkeys(name for row in rows for name in row))
    write_lines(path, [columns, *([row.get(name) for name in columns] for row in rows)])


def write_lines(path: Path, lines: Iterable[Sequence[object]]) -> None:
    write_csv(path, ([as_text(cell) for cell in line] for line in lines))


def as_text(cell: object) -> object:
    return f"'{cell}" if isinstance(cell, str) and _FORMULA.match(cell) else cell
