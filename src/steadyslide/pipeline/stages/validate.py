"""The stage `validate`."""

import logging
import shutil
from collections.abc import Iterable, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from steadyslide.core.errors import CheckError, name_some
from steadyslide.core.files import drafting, file_digest, write_json
from steadyslide.data.checks.checks import checks, placed, tables
from steadyslide.data.checks.duplicates import DUPLICATE_OVERLAP, Overlap, find_overlaps
from steadyslide.data.checks.suites import run_suites
from steadyslide.data.tiles.cohort import LISTING, TiledSlide, read_listing
from steadyslide.data.tiles.fingerprints import Fingerprint
from steadyslide.pipeline.project import Project

logger = logging.getLogger(__name__)

_SHOWN_PER_CHECK = 5


def validate(project: Project) -> str:
    docs = project.reports / "data-docs"
    listing = project.require(project.tiles / LISTING)
    with drafting(docs) as draft:
        complaints = _complaints(project, read_listing(project.tiles), draft)
        shutil.rmtree(docs, ignore_errors=True)
    passed = not any(complaints.values())
    # No times or limits in here: later stages are stale whenever this file changes.
    record = {"passed": passed, "tiles_sha256": file_digest(listing), "complaints": complaints}
    write_json(project.checks, record)
    if passed:
        return f"All {len(complaints)} data checks passed. Data Docs: {docs / 'index.html'}"
    listed = "\n  ".join(_shortened(complaints.values()))
    raise CheckError(f"The data checks failed:\n  {listed}\nAll of them are in {project.checks}.")


def faults_of_part(project: Project, slides: Sequence[TiledSlide]) -> list[str]:
    """The sums over a split say nothing while some of its slides are missing."""
    with TemporaryDirectory() as folder:
        complaints = _complaints(project, slides, Path(folder, "docs"))
    return _shortened(found for name, found in complaints.items() if not name.startswith("splits."))


def _complaints(project: Project, slides: Sequence[TiledSlide], docs: Path) -> dict[str, list[str]]:
    cohort = tables(slides, _near_duplicates(project, slides))
    return run_suites(checks(project.params.checks), cohort, docs)


def _shortened(complaints: Iterable[list[str]]) -> list[str]:
    lines = []
    for found in complaints:
        lines += found[:_SHOWN_PER_CHECK]
        if len(found) > _SHOWN_PER_CHECK:
            lines.append(f"The same holds for {len(found) - _SHOWN_PER_CHECK} more.")
    return lines


def _near_duplicates(project: Project, slides: Sequence[TiledSlide]) -> list[Overlap]:
    """Return those that lie across splits, and warn of images that only overlap."""

    def load(number: int) -> Fingerprint:
        try:
            return Fingerprint.load(project.tiles / slides[number].shard)
        except FileNotFoundError as error:
            raise CheckError(
                f"{error.filename} is missing. Run `dvc repro --force tile`, then `dvc repro`."
            ) from error

    waived = [set(names) for names in project.params.checks.not_duplicates]
    duplicates, partial = [], []
    for overlap in find_overlaps([tuple(slide.splits) for slide in slides], load):
        first, second = slides[overlap.first], slides[overlap.second]
        # Identical pixels have a check of their own, and glass leaks nothing.
        if (
            first.facts.pixels_sha256 == second.facts.pixels_sha256
            or not (first.facts.kept and second.facts.kept)
            or any({first.name, second.name} <= names for names in waived)
        ):
            continue
        if overlap.share >= DUPLICATE_OVERLAP:
            duplicates.append(overlap)
        else:
            partial.append(f"{placed(first)} and {placed(second)} by {overlap.share:.0%}")
    if partial:
        logger.warning(
            "Some images overlap across splits, as neighbouring fields of one slide do: %s. "
            "Give each pair one patient.",
            name_some(partial),
        )
    return duplicates
