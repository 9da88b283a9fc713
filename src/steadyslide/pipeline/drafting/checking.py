"""Reading a cohort as the pipeline will, to find all its faults before a project is made."""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple, TypeVar

from steadyslide.core.errors import SteadyslideError, name_some
from steadyslide.core.jobs import in_threads
from steadyslide.core.progress import progress
from steadyslide.data.labels.base import UNLABELLED, LabelSource, is_target
from steadyslide.data.splits.assignment import SPLITS, by_patient
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.io.annotations.faults import require_inside
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.slides.files import sampled_digest
from steadyslide.io.slides.slide import open_slide
from steadyslide.settings.params import Params
from steadyslide.tasks.base import Task

Result = TypeVar("Result")

_LEAST_TO_JUDGE = 50  # pixels of the overview


class Cover(NamedTuple):
    """How an annotation lies on its slide's tissue."""

    entry: Entry
    marked: float  # of the tissue that was reviewed
    on_tissue: float  # of the target


def read_each(
    title: str, read: Callable[[Entry], Result], entries: Sequence[Entry], faults: list[str]
) -> list[Result]:
    """Return the results of those that can be read, and add the others' errors to `faults`."""

    def attempt(entry: Entry) -> Result | SteadyslideError:
        try:
            return read(entry)
        except SteadyslideError as error:
            return error

    results = []
    logging.disable(logging.WARNING)  # they are about settings that are still to be chosen
    try:
        with progress(title, len(entries)) as advance:
            for result in in_threads(attempt, entries):
                if isinstance(result, SteadyslideError):
                    faults.append(str(result))
                else:
                    results.append(result)
                advance()
    finally:
        logging.disable(logging.NOTSET)
    return results


def measure_cover(params: Params, task: Task, entry: Entry) -> Cover:
    assert entry.annotation
    with open_slide(entry.slide, entry.mpp) as slide:
        slide.grid(params.tile.mpp)  # it refuses a pixel size that can't be true
        tissue = find_tissue(slide)
        source = slide, params.labels, entry.annotation, entry.label, tissue, params.tile
        truth = task.labels(LabelSource(*source))
        require_inside(entry.annotation, slide, truth.outside)
        grid, mask = tissue.grid, tissue.keeping(truth.outlined).mask
        codes = truth.window(grid, grid.box)
        drawn = truth.outlined(grid, grid.box) if truth.outlined else mask
    reviewed, target = mask & (codes != UNLABELLED), is_target(codes)
    on_tissue = mask[target].mean() if target.sum() >= _LEAST_TO_JUDGE else 1
    return Cover(entry, (drawn & reviewed).sum() / max(reviewed.sum(), 1), on_tissue)


def cohort_faults(entries: Sequence[Entry], readable: Sequence[Entry]) -> Iterator[str]:
    patients = by_patient([entry for entry in entries if entry.has_labels])
    if len(patients) < len(SPLITS):
        yield (
            f"Labelled patients: {len(patients)}. A project needs three, to train, validate and "
            "test on. Annotate more slides, or learn from these with `steadyslide teach`."
        )
    for own in by_patient(entries).values():
        if len({entry.split for entry in own if entry.split}) > 1:
            placed = name_some(f"{entry.name} ({entry.split})" for entry in own if entry.split)
            yield f"Patient {own[0].patient_name} is in several splits: {placed}. Give them one."
    copies = defaultdict(list)
    for entry in (entry for entry in readable if entry.annotation):
        copies[sampled_digest(entry.slide)].append(entry)
    for same in copies.values():
        if len({entry.patient_key for entry in same}) > 1:
            yield f"{name_some(entry.name for entry in same)} are the same file. Keep one of them."
