"""What a pixel or a tile counts as, in training and in evaluation alike."""

from dataclasses import dataclass, field
from typing import Literal

import numpy as np

from steadyslide.annotations.objects import gaps
from steadyslide.annotations.points import PointTruth, load_points
from steadyslide.annotations.truth import (
    OTHER,
    TARGET,
    UNLABELLED,
    UNMARKED,
    Truth,
    is_target,
    label_code,
    load_truth,
)
from steadyslide.batch.entry import Entry
from steadyslide.errors import AnnotationError
from steadyslide.geometry import Box, Grid, Mask, Pixels
from steadyslide.settings.data import BackgroundSettings, Task, TileSettings
from steadyslide.settings.evaluation import PostProcessing
from steadyslide.settings.labels import LabelSettings, name_key
from steadyslide.slides.background import mode_range_proportion, sharpest_edge
from steadyslide.slides.slide import Slide
from steadyslide.slides.tissue import Tissue

GLASS = 254  # trained on as "not the target", but kept out of metrics, which it would flatter
GAP = 253  # between two objects: trained on as "not the target", and with more weight

_MIN_TISSUE_SHARE = 0.25


@dataclass(frozen=True)
class Uniform:
    """One class for a whole image."""

    code: int
    tissue: Tissue | None = None  # if given, the class ends where the tissue does
    unknown_names: list[str] = field(default_factory=list)
    outside: list[str] = field(default_factory=list)
    within: Truth | None = None  # if given, its target is where to look; with none, the unmarked
    is_sparse = False

    def window(self, grid: Grid, box: Box) -> Pixels:
        labels = np.full((box.height, box.width), UNLABELLED, np.uint8)
        labels[box.clipped(grid.box).within(box)] = self.code
        if self.tissue:
            labels[is_target(labels) & ~self.tissue.window(grid, box)] = OTHER
        if self.within:
            shown = TARGET if self.within.has_target else UNMARKED
            labels[self.within.marks(grid, box) != shown] = UNLABELLED
        return labels


Labels = Truth | PointTruth | Uniform


def mark_glass(labels: Pixels, tissue: Mask) -> Pixels:
    """Target that lies off the tissue stays target, so that it is scored as missed."""
    return np.where(tissue | is_target(labels), labels, np.uint8(GLASS))


def mark_gaps(labels: Pixels, truth: Truth, grid: Grid, box: Box, width: float) -> None:
    reach = max(round(width / 2), 1)
    between = gaps(truth.objects(grid, box.grown(reach)), reach)[reach:-reach, reach:-reach]
    labels[between & (labels != UNLABELLED)] = GAP


def is_background(pixels: Pixels, tissue: Mask, settings: BackgroundSettings) -> bool:
    """Say whether a tile is too empty to classify."""
    if settings.rule == "tissue":
        return bool(np.count_nonzero(tissue) < _MIN_TISSUE_SHARE * tissue.size)
    return (
        mode_range_proportion(pixels) > settings.max_mode_share
        or sharpest_edge(pixels) < settings.min_edge
    )


def tile_label(labels: Pixels, partly_covered: Literal["ignore", "other"]) -> int:
    """Return a tile's class: a target only if all of it is that one."""
    target = np.count_nonzero(is_target(labels))
    if target == labels.size:
        return int(labels.min()) if labels.min() == labels.max() else UNLABELLED
    # What is unlabelled may hide the target, so it must be the lesser part.
    mostly_known = np.count_nonzero(labels == UNLABELLED) < labels.size / 2
    if not mostly_known or (target and partly_covered == "ignore"):
        return UNLABELLED
    return OTHER if np.any(labels == OTHER) else UNLABELLED


def load_labels(
    entry: Entry,
    slide: Slide,
    tissue: Tissue,
    task: Task,
    settings: LabelSettings,
    tile: TileSettings,
    post_processing: PostProcessing,
) -> Labels:
    if entry.annotation and entry.label and not post_processing.vote:
        raise AnnotationError(
            f"The row of {entry.name} has both an annotation and the label {entry.label!r}, which "
            "only a vote can combine. Empty one of the two cells in the manifest, or rename the "
            "column if it is no label to learn."
        )
    if entry.annotation and task == "points":
        radius = tile.point_um / min(slide.pixel_size(tile.mpp))
        return load_points(entry.annotation, slide, settings, radius)
    if entry.annotation and not entry.label:
        return load_truth(entry.annotation, slide, settings, post_processing.objects)
    code = label_code(entry.label, settings) if entry.label else UNLABELLED
    if code is None:
        return Uniform(UNLABELLED, unknown_names=[str(entry.label)])
    if task == "points" and code not in (OTHER, UNLABELLED):
        raise AnnotationError(f"{entry.name} has a label but no points. Give it an annotation.")
    if entry.annotation:
        within = load_truth(entry.annotation, slide, _as_one_target(settings, code == OTHER))
        return Uniform(code, None, within.unknown_names, within.outside, within)
    return Uniform(code, tissue if task == "pixels" else None)


def _as_one_target(settings: LabelSettings, with_other: bool) -> LabelSettings:
    """Return settings under which the outlines that say where to look are the target."""
    names = [name for own, others in settings.targets.items() for name in (own, *others)]
    merged: dict[str, object] = {"classes": {}, "name": names[0], "target": names}
    if with_other:
        marked = [name for name in settings.other if name_key(name) not in ("0", "#000000")]
        merged |= {"target": [*names, "other", *marked], "other": []}
    return settings.model_copy(update=merged)
