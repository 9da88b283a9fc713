"""The record of every slide that was sent to one folder, and the table that is made from it."""

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from steadyslide.core.errors import OutputError
from steadyslide.core.files import write_json
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.results.folders import STATE_FOLDER, Summary, read_summary
from steadyslide.io.results.table import flatten, write_table

TABLE = "summary.csv"
_LEDGER = "ledger.json"
_NOT_IN_TABLE = {"slide", "provenance", "settings", "timings"}


@dataclass(frozen=True)
class Outcome:
    """What became of one slide: a folder with its summary, or the cause of its failure."""

    slide: str
    folder: Path | None = None
    summary: Summary | None = None
    error: str | None = None


WriteIndex = Callable[[list[Outcome]], None]


class Ledger:
    """Slides go by the name of their result folder."""

    def __init__(self, out: Path, command: str, write_index: WriteIndex | None) -> None:
        self._out, self._command, self._write_index = out, command, write_index
        self._path = out / STATE_FOLDER / _LEDGER
        self._records: dict[str, Any] = {}
        self.outcomes: dict[str, Outcome] = {}  # with neither summary nor error while pending
        for name, record in self._read().items():
            outcome = _outcome(out / name, record)
            is_open = record["error"] or record.get("pending")
            # A deleted result leaves the table, and so does a path that led nowhere.
            if outcome.summary or (is_open and Path(record["path"]).exists()):
                self._records[name], self.outcomes[name] = record, outcome

    def enter(self, name: str, entry: Entry) -> None:
        """Record a slide as pending. A bare path keeps the columns that a manifest gave it."""
        earlier, columns = self._records.get(name), entry.columns
        owner = (read_summary(self._out / name) or {}).get("provenance", {}).get("slide_path")
        if earlier and not columns and earlier["path"] in (str(entry.slide), owner):
            # Without its row, the slide is no longer read at the row's pixel size.
            columns = {key: value for key, value in earlier["columns"].items() if key != "mpp"}
        record = {"slide": entry.name, "path": str(entry.slide), "columns": columns}
        self._records[name] = record | {"error": None, "pending": True}
        self.outcomes[name] = Outcome(entry.name)

    def settle(self, name: str, error: str | None) -> None:
        self._records[name] |= {"error": error, "pending": False}
        self.outcomes[name] = _outcome(self._out / name, self._records[name])

    def save(self) -> None:
        write_json(self._path, {"command": self._command, "slides": self._records})
        listed = dict(sorted(self.outcomes.items()))
        write_table(self._out / TABLE, self._rows(listed))
        if self._write_index:
            self._write_index([one for one in listed.values() if one.summary or one.error])

    def _read(self) -> dict[str, Any]:
        if not self._path.exists():
            return {}
        ledger = json.loads(self._path.read_bytes())
        if ledger["command"] != self._command:
            raise OutputError(
                f"{self._out} holds results of `{ledger['command']}`. Choose another --out."
            )
        return dict(ledger["slides"])

    def _rows(self, outcomes: dict[str, Outcome]) -> list[dict[str, object]]:
        rows = {name: _own_columns(outcome) for name, outcome in outcomes.items()}
        taken = {column for row in rows.values() for column in row}
        for name, row in rows.items():
            for column, value in self._records[name]["columns"].items():
                if column.casefold() != "slide":
                    row[f"manifest_{column}" if column in taken else column] = value
        return list(rows.values())


def read_failures(out: Path) -> dict[Path, str]:
    """Return why each slide failed that was sent to this folder, if any were."""
    try:
        ledger = json.loads((out / STATE_FOLDER / _LEDGER).read_bytes())
    except (OSError, ValueError):
        return {}
    return {
        Path(record["path"]): f"`{ledger['command']}` failed: {record['error']}"
        for record in ledger["slides"].values()
        if record["error"]
    }


def _outcome(folder: Path, record: dict[str, Any]) -> Outcome:
    summary = None if record["error"] else read_summary(folder)
    return Outcome(record["slide"], folder if summary else None, summary, record["error"])


def _own_columns(outcome: Outcome) -> dict[str, object]:
    summary = {k: v for k, v in (outcome.summary or {}).items() if k not in _NOT_IN_TABLE}
    return {
        "slide": outcome.slide,
        "folder": outcome.folder and outcome.folder.name,
        "status": "failed" if outcome.error else "done" if outcome.summary else "pending",
        "error": outcome.error,
        **dict(flatten(summary)),
    }
