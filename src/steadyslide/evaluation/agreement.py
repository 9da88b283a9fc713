"""How well a model's results on two scans of one piece of glass agree."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter

import numpy as np

from steadyslide.core.geometry import Box, Grid, Mask, Pixels, Points
from steadyslide.core.metrics import ratio
from steadyslide.data.alignment.record import Alignment
from steadyslide.data.alignment.warping import lies_in, warp
from steadyslide.data.tissue.mask import Tissue
from steadyslide.evaluation.results import Agreement
from steadyslide.evaluation.scores import Overlap, number
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.slides.slide import Slide
from steadyslide.tasks import task_of
from steadyslide.tasks.segmentation import Detections, Segmentation

_BLOCK = 2048


@dataclass(frozen=True)
class Scan:
    """An open slide with its result."""

    entry: Entry
    slide: Slide
    tissue: Tissue
    result: Segmentation

    @cached_property
    def detections(self) -> Points | None:
        """Rows of class, x and y, if its task counts."""
        task, found = task_of(self.result.card), Detections(self.result.card.classes)
        if not task.detection_column(self.result.card):
            return None
        for _ in found.passing(task.shapes(self.result)):
            pass
        return found.rows[:, :3]

    def classes_on(self, alignment: Alignment, grid: Grid, box: Box) -> tuple[Pixels, Mask]:
        """Return its classes on a grid of the reference, and where it has any."""
        return warp(alignment, self.result.classes, grid, box, self.result.grid)


def compare(reference: Scan, rescan: Scan, alignment: Alignment) -> Overlap:
    grid, classes = reference.result.grid, len(reference.result.card.classes)
    confusion, tissue = np.zeros(classes**2, np.int64), 0
    for box in grid.box.blocks(_BLOCK):
        second, inside = rescan.classes_on(alignment, grid, box)
        first = reference.result.classes(grid, box)[inside].astype(np.intp)
        confusion += np.bincount(first * classes + second[inside], minlength=classes**2)
        tissue += int(np.count_nonzero(reference.tissue.window(grid, box) & inside))
    counts = None
    if (ours := reference.detections) is not None and (theirs := rescan.detections) is not None:
        seen_twice = (
            ours[lies_in(alignment.moving_bounds, *alignment.to_moving(ours[:, 1:]).T)],
            theirs[lies_in(reference.slide.box, *alignment.to_fixed(theirs[:, 1:]).T)],
        )
        counts = [
            np.bincount(one[:, 0].astype(int), minlength=classes)[1:].tolist() for one in seen_twice
        ]
    return Overlap(
        slide=rescan.entry.name,
        reference=reference.entry.name,
        domain=str(rescan.entry.domain),
        reference_domain=str(reference.entry.domain),
        split=rescan.entry.split,
        confusion=confusion.reshape(classes, classes).tolist(),
        counts=counts,
        tissue_cells=tissue,
        cell_mm2=reference.result.mm2(1),
    )


def agreement(overlaps: Sequence[Overlap]) -> Agreement:
    """Pool the sections. Changes are summed without their sign, so they can't cancel."""
    confusion = np.array([one.confusion for one in overlaps])
    before, after = confusion.sum(2)[:, 1:], confusion.sum(1)[:, 1:]
    shared = np.trace(confusion[:, 1:, 1:], 0, 1, 2).sum()
    tissue, cell_mm2 = sum(one.tissue_cells for one in overlaps), overlaps[0].cell_mm2
    counts = np.array([one.counts for one in overlaps]) if overlaps[0].counts else None
    return Agreement(
        dice=number(ratio(2 * shared, before.sum() + after.sum())),
        area_change=number(ratio(np.abs(after - before).sum(), before.sum())),
        count_change=None
        if counts is None
        else number(ratio(np.abs(np.diff(counts, axis=1)).sum(), counts[:, 0].sum())),
        references=sorted({one.reference_domain for one in overlaps}),
        sections=len({one.reference for one in overlaps}),
        reference_share=number(ratio(before.sum(), tissue)),
        share=number(ratio(after.sum(), tissue)),
        reference_area_mm2=cell_mm2 and number(before.sum() * cell_mm2),
        area_mm2=cell_mm2 and number(after.sum() * cell_mm2),
        reference_count=None if counts is None else int(counts[:, 0].sum()),
        count=None if counts is None else int(counts[:, 1].sum()),
    )


def agreement_by(
    overlaps: Iterable[Overlap], key: Callable[[Overlap], str] = attrgetter("domain")
) -> dict[str, Agreement]:
    groups: dict[str, list[Overlap]] = {}
    for one in overlaps:
        groups.setdefault(key(one), []).append(one)
    return {name: agreement(groups[name]) for name in sorted(groups)}
