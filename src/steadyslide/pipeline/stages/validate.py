"""The stage `validate`."""

import shutil

from steadyslide.errors import CheckError
from steadyslide.files import drafting, file_digest, write_json
from steadyslide.pipeline.project import Project
from steadyslide.quality.checks import checks, tables
from steadyslide.quality.suites import run_suites
from steadyslide.tiles.cohort import LISTING, read_listing

_SHOWN_PER_CHECK = 5


def validate(project: Project) -> str:
    limits, docs = project.params.checks, project.reports / "data-docs"
    listing = project.require(project.tiles / LISTING)
    with drafting(docs) as draft:
        complaints = run_suites(checks(limits), tables(read_listing(project.tiles)), draft)
        shutil.rmtree(docs, ignore_errors=True)
    passed = not any(complaints.values())
    # No times or limits in here: training is stale whenever this file changes.
    record = {"passed": passed, "tiles_sha256": file_digest(listing), "complaints": complaints}
    write_json(project.checks, record)
    if passed:
        return f"All {len(complaints)} data checks passed. Data Docs: {docs / 'index.html'}"
    lines = []
    for found in complaints.values():
        lines += found[:_SHOWN_PER_CHECK]
        if len(found) > _SHOWN_PER_CHECK:
            lines.append(f"The same holds for {len(found) - _SHOWN_PER_CHECK} more.")
    listed = "\n  ".join(lines)
    raise CheckError(f"The data checks failed:\n  {listed}\nAll of them are in {project.checks}.")
