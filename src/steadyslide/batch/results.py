"""One result folder per slide and one table across them, with resuming."""

import json
import logging
import os
import shutil
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import Any
from uuid import uuid4

from filelock import FileLock, Timeout

from steadyslide import __version__
from steadyslide.batch import folders
from steadyslide.batch.entry import Entry
from steadyslide.batch.folders import STATE_FOLDER, SUMMARY, Summary
from steadyslide.batch.jobs import run_jobs
from steadyslide.batch.progress import progress
from steadyslide.batch.table import flatten, write_table
from steadyslide.errors import OutputError, SteadyslideError, describe_os_error
from steadyslide.files import code_digest, digest, file_digest, write_json

logger = logging.getLogger(__name__)

RESULT_FORMAT = 1
_TABLE = "summary.csv"
_NOT_IN_TABLE = {"slide", "provenance", "settings", "timings"}

Work = Callable[[Entry, Path], Summary]


@dataclass(frozen=True)
class Outcome:
    """What became of one slide: a folder with its summary, or the cause of its failure."""

    slide: str
    folder: Path | None = None
    summary: Summary | None = None
    error: str | None = None


@dataclass(frozen=True)
class Batch:
    """A command's work on one slide, and everything that its result depends on."""

    command: str
    work: Work  # writes its files into the given folder, and returns their summary
    slide_digest: Callable[[Path], str]
    fingerprint: Callable[[Entry], object]
    fallback_mpp: Callable[[Path], float | None] = lambda _: None  # for an entry without `mpp`


@dataclass(frozen=True)
class _Job:
    entry: Entry
    folder: Path

    def __str__(self) -> str:
        return self.entry.name


def process_slides(
    batch: Batch,
    entries: Sequence[Entry],
    out: Path,
    scheduler: str | None = None,
    finish: Callable[[list[Outcome]], None] | None = None,
) -> list[Outcome]:
    """Return the outcome of each entry. `finish` gets those of earlier batches in `out` too."""
    out = out.resolve()
    # Not resolved: a link's own name, which may be a pseudonym, is what results go by.
    entries = [
        replace(entry, slide=Path(os.path.normpath(entry.slide.absolute()))) for entry in entries
    ]
    with _locked(out) as (drafts, attic):
        ledger = _read_ledger(out, batch.command)
        slides = [entry.slide for entry in entries]
        chosen = folders.choose_folders(slides, out, partial(_digest_or_none, batch))
        jobs = [_Job(entry, folder) for entry, folder in zip(entries, chosen, strict=True)]
        try:
            with progress("Slides", len(jobs)) as advance:
                for job, draft in run_jobs(partial(_prepare, batch, drafts), jobs, scheduler):
                    ledger[job.folder.name] = {
                        "slide": job.entry.name,
                        "path": str(job.entry.slide),
                        "error": _publish(draft, job.folder, attic, batch.command),
                        "columns": job.entry.columns,
                    }
                    advance()
        finally:
            write_json(
                out / STATE_FOLDER / "ledger.json", {"command": batch.command, "slides": ledger}
            )
            outcomes = {name: _outcome(out / name, ledger[name]) for name in sorted(ledger)}
            outcomes = {name: one for name, one in outcomes.items() if one.summary or one.error}
            write_table(out / _TABLE, _rows(outcomes, ledger))
        if finish:
            finish(list(outcomes.values()))
    return [outcomes[folder.name] for folder in chosen]


@contextmanager
def _locked(out: Path) -> Iterator[tuple[Path, Path]]:
    """Hold `out` against other commands, and tidy up after one that was killed."""
    state = out / STATE_FOLDER
    if (out / _TABLE).exists() and not state.exists():
        raise OutputError(f"{out / _TABLE} was not written by Steadyslide. Choose another --out.")
    drafts, attic = state / "drafts", state / "replaced"
    try:
        attic.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise OutputError(
            f"Cannot write to {out}: {error.strerror}. Choose another --out."
        ) from error
    lock = FileLock(state / "lock")
    try:
        lock.acquire(blocking=False)
    except Timeout:
        logger.warning("Waiting for another command that writes to %s.", out)
        lock.acquire()
    try:
        folders.recover(attic, out)
        yield drafts, attic
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
        lock.release()


def _read_ledger(out: Path, command: str) -> dict[str, Any]:
    path = out / STATE_FOLDER / "ledger.json"
    if not path.exists():
        return {}
    ledger = json.loads(path.read_bytes())
    if ledger["command"] != command:
        raise OutputError(f"{out} holds results of `{ledger['command']}`. Choose another --out.")
    # A path that led nowhere was reported once, and is no result to keep listing.
    records = ledger["slides"].items()
    return {name: one for name, one in records if not one["error"] or Path(one["path"]).exists()}


def _digest_or_none(batch: Batch, slide: Path) -> str | None:
    try:
        return batch.slide_digest(slide)
    except (SteadyslideError, OSError):
        return None


def _prepare(batch: Batch, drafts: Path, job: _Job) -> Path | str | None:
    """Return a whole new result, the cause of a failure, or None if the old result holds."""
    entry, draft = job.entry, drafts / uuid4().hex
    try:
        content = batch.slide_digest(entry.slide)
        if entry.mpp is None:
            entry = replace(entry, mpp=batch.fallback_mpp(entry.slide))
        key = digest(content, entry.slide, entry.mpp, batch.fingerprint(entry), code_digest())
        if folders.is_current(job.folder, key):
            return None
        draft.mkdir(parents=True)
        summary = {"slide": entry.name} | batch.work(entry, draft)
        summary["provenance"] = {
            "format_version": RESULT_FORMAT,
            "steadyslide": __version__,
            "command": batch.command,
            "slide_path": str(entry.slide),
            "slide_sha256": content,
            "key": key,
            "files": {path.name: file_digest(path) for path in sorted(draft.iterdir())},
        }
        write_json(draft / SUMMARY, summary)
    except Exception as error:  # whatever one slide does, the others go on
        shutil.rmtree(draft, ignore_errors=True)
        return _cause(error, entry.name)
    return draft


def _publish(draft: Path | str | None, folder: Path, attic: Path, command: str) -> str | None:
    """Return the cause of the failure, if there is one."""
    if not isinstance(draft, Path):
        return draft
    try:
        folders.require_replaceable(folder, command, [path.name for path in draft.iterdir()])
        folders.publish(draft, folder, attic)
    except (OutputError, OSError) as error:
        return _cause(error, folder.name)
    return None


def _cause(error: Exception, name: str) -> str:
    if isinstance(error, SteadyslideError):
        return str(error)
    if isinstance(error, OSError):
        return f"{name}: {describe_os_error(error)}"
    return f"{name}: unexpected {type(error).__name__}: {error}"


def _outcome(folder: Path, record: dict[str, Any]) -> Outcome:
    if record["error"]:
        return Outcome(record["slide"], error=record["error"])
    return Outcome(record["slide"], folder, folders.read_summary(folder))


def _rows(outcomes: dict[str, Outcome], ledger: dict[str, Any]) -> list[dict[str, object]]:
    rows = {name: _own_columns(outcome) for name, outcome in outcomes.items()}
    taken = {column for row in rows.values() for column in row}
    for name, row in rows.items():
        for column, value in ledger[name]["columns"].items():
            if column.casefold() != "slide":
                row[f"manifest_{column}" if column in taken else column] = value
    return list(rows.values())


def _own_columns(outcome: Outcome) -> dict[str, object]:
    summary = {k: v for k, v in (outcome.summary or {}).items() if k not in _NOT_IN_TABLE}
    return {
        "slide": outcome.slide,
        "folder": outcome.folder and outcome.folder.name,
        "status": "failed" if outcome.error else "done",
        "error": outcome.error,
        **dict(flatten(summary)),
    }
