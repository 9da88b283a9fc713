"""One result folder per slide and one table across them, with resuming."""

import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from uuid import uuid4

from filelock import FileLock, Timeout

from steadyslide import __version__
from steadyslide.core.errors import OutputError, SteadyslideError, describe_os_error
from steadyslide.core.files import code_digest, digest, file_digest, write_json
from steadyslide.core.jobs import run_jobs
from steadyslide.core.progress import progress
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.results import folders
from steadyslide.io.results.folders import STATE_FOLDER, SUMMARY, Summary
from steadyslide.io.results.ledger import TABLE, Ledger, Outcome, WriteIndex

__all__ = ["Batch", "Outcome", "process_slides"]

logger = logging.getLogger(__name__)

RESULT_FORMAT = 1
_SHORT_TABLE = 100  # rows, up to which it is saved for every slide
_WORK_PER_SAVE = 40  # beyond that, slides get this many times as long as a save took

Work = Callable[[Entry, Path], Summary]
# A whole new result, the cause of a failure, or None if the old one holds.
Draft = Path | str | None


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
    write_index: WriteIndex | None = None,
) -> list[Outcome]:
    """Return the outcome of each entry. `write_index` gets those of earlier batches too."""
    out = out.resolve()
    # Not resolved: a link's own name, which may be a pseudonym, is what results go by.
    entries = [
        replace(entry, slide=Path(os.path.normpath(entry.slide.absolute()))) for entry in entries
    ]
    with _locked(out) as (drafts, backups):
        ledger = Ledger(out, batch.command, write_index)
        slides = [entry.slide for entry in entries]
        chosen = folders.choose_folders(slides, out, partial(_digest_or_none, batch))
        jobs = [_Job(entry, folder) for entry, folder in zip(entries, chosen, strict=True)]
        for job in jobs:
            if job.folder.name not in ledger.outcomes:
                ledger.enter(job.folder.name, job.entry)
        finished = run_jobs(partial(_prepare, batch, drafts), jobs, scheduler)
        publisher = _Publisher(ledger, backups, batch.command)
        try:
            with progress("Slides", len(jobs)) as advance:
                for job, draft in finished:
                    publisher.add(job, draft)
                    advance()
        finally:
            publisher.publish()
    return [ledger.outcomes[folder.name] for folder in chosen]


class _Publisher:
    """Changes result folders and the table together, so that no kill leaves a false row.

    Where the table is long and slides are quick, it does so for several slides at a time,
    which keeps the batch's time linear.
    """

    def __init__(self, ledger: Ledger, backups: Path, command: str) -> None:
        self._ledger, self._backups, self._command = ledger, backups, command
        self._waiting: dict[Path, tuple[Entry, Draft]] = {}
        self._save()

    def add(self, job: _Job, draft: Draft) -> None:
        self._waiting[job.folder] = job.entry, draft
        if len(self._ledger.outcomes) <= _SHORT_TABLE or time.monotonic() >= self._due:
            self.publish()

    def publish(self) -> None:
        waiting, self._waiting = self._waiting, {}
        for folder, (entry, _) in waiting.items():
            self._ledger.enter(folder.name, entry)
        if waiting:
            self._save()  # their rows say "pending" while the folders change
        for folder, (_, draft) in waiting.items():
            self._ledger.settle(folder.name, _publish(draft, folder, self._backups, self._command))
        self._save()

    def _save(self) -> None:
        started = time.monotonic()
        self._ledger.save()
        ended = time.monotonic()
        self._due = ended + _WORK_PER_SAVE * (ended - started)


@contextmanager
def _locked(out: Path) -> Iterator[tuple[Path, Path]]:
    """Hold `out` against other commands, and tidy up after one that was killed."""
    state = out / STATE_FOLDER
    if (out / TABLE).exists() and not state.exists():
        raise OutputError(f"{out / TABLE} was not written by Steadyslide. Choose another --out.")
    drafts, backups = state / "drafts", state / "replaced"
    try:
        backups.mkdir(parents=True, exist_ok=True)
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
        folders.recover(backups, out)
        yield drafts, backups
    finally:
        shutil.rmtree(drafts, ignore_errors=True)
        lock.release()


def _digest_or_none(batch: Batch, slide: Path) -> str | None:
    try:
        return batch.slide_digest(slide)
    except (SteadyslideError, OSError):
        return None


def _prepare(batch: Batch, drafts: Path, job: _Job) -> Draft:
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


def _publish(draft: Draft, folder: Path, backups: Path, command: str) -> str | None:
    """Return the cause of the failure, if there is one."""
    if not isinstance(draft, Path):
        return draft
    try:
        folders.require_replaceable(folder, command, [path.name for path in draft.iterdir()])
        folders.publish(draft, folder, backups)
    except (OutputError, OSError) as error:
        return _cause(error, folder.name)
    return None


def _cause(error: Exception, name: str) -> str:
    if isinstance(error, SteadyslideError):
        return str(error)
    if isinstance(error, OSError):
        return f"{name}: {describe_os_error(error)}"
    return f"{name}: unexpected {type(error).__name__}: {error}"
