"""Detected outlines: objects that the user accepted, or cells that lie in drawn regions."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import filterfalse
from pathlib import Path

import numpy as np
import shapely
from numpy.typing import NDArray

from steadyslide.core.errors import AnnotationError
from steadyslide.data.labels.marks import Mark, listed_meaning, warn_boxes
from steadyslide.io.annotations.faults import warn_skipped
from steadyslide.io.annotations.shapes import Skipped
from steadyslide.settings.labels import ANY_OTHER_NAME, LabelSettings, name_key

_NO_REGIONS = "detections label objects and points, but no regions"
_MOST_FRAGMENTS = 4  # of one object, that a user may draw over without deleting them


def count(marks: Iterable[Mark], reason: str = _NO_REGIONS) -> list[Skipped]:
    """Account for detected outlines by class, since a file can hold a million."""
    counts = Counter(s.name or "unclassified" for s, _ in marks if s.is_detected_outline)
    return [Skipped(f"{number:,} × {name}", reason) for name, number in counts.items()]


def warn(path: Path, marks: Iterable[Mark], reason: str = _NO_REGIONS) -> list[Skipped]:
    warn_skipped(path, skipped := count(marks, reason))
    return skipped


def skip(path: Path, marks: Sequence[Mark], settings: LabelSettings) -> Sequence[Mark]:
    """Warn of them, but refuse a file in which they seem to be the target itself."""
    names = set(map(name_key, settings.targets))
    results = [
        mark
        for mark in marks
        if (shape := mark.shape).is_detected_outline
        and not shape.nucleus
        and name_key(shape.name or "") in names
    ]
    regions = list(filter(_may_be_target, marks))
    if 2 * len(set(_holding(regions, results)[1])) < len(results):
        raise AnnotationError(
            f"{path} has {len(results):,} detections of the target, most of them outside its drawn "
            "outlines, but regions are labelled by drawn outlines alone. Delete the detections or, "
            "to learn them as objects, set evaluate.post_processing.objects in params.yaml."
        )
    warn(path, marks)
    return marks


def accept(path: Path, marks: Sequence[Mark], settings: LabelSettings) -> list[Mark]:
    """Return the marks with each detection as an outline of its class: a cell as its nucleus."""
    meanings = settings.meanings()

    def is_listed(mark: Mark) -> bool:
        return isinstance(listed_meaning(mark.shape, meanings), int)

    drawn = [mark for mark in marks if not mark.shape.is_detected_outline]
    detected = [mark for mark in marks if mark.shape.is_detected_outline]
    outlines = [number for number, mark in enumerate(drawn) if _may_be_target(mark)]
    holders, held = _holding([drawn[number] for number in outlines], detected)
    counts = np.bincount(holders)
    listed_counts = np.bincount(holders, np.array([*map(is_listed, detected)], bool)[held])
    are_cells = False
    # Of an outline and the many detections in it, the objects are those named as the target.
    for holder in np.flatnonzero(counts > _MOST_FRAGMENTS):
        outline = drawn[outlines[holder]]
        if is_listed(outline) == (listed_counts[holder] > _MOST_FRAGMENTS):
            raise AnnotationError(
                f"{path}: {outline.shape.reference} holds {counts[holder]:,} detections. If it is "
                "one object, delete them. If they are the objects, give it a class that is under "
                "labels.reviewed."
            )
        if is_listed(outline):
            are_cells = True
        else:
            drawn[outlines[holder]] = Mark(outline.shape, "box")
            warn_boxes(path, [drawn[outlines[holder]]])
    if are_cells:
        warn(path, filterfalse(is_listed, detected), "they are cells, and the objects are larger")
        detected = list(filter(is_listed, detected))
    if not isinstance(meanings.get(ANY_OTHER_NAME), int) and any(
        mark.is_unclassified for mark in detected
    ):
        raise AnnotationError(
            f"{path} has detections without a class, which may be cells of any kind. Classify or "
            'delete them or, if all are the target, list "*" under labels.target in params.yaml.'
        )
    return drawn + [
        Mark(replace(shape, geometry=shape.nucleus or shape.geometry, is_detection=False), meaning)
        for shape, meaning in detected
    ]


def _may_be_target(mark: Mark) -> bool:
    return mark.shape.is_outline and (mark.is_target or mark.is_unclassified)


def _holding(outlines: Sequence[Mark], detections: Sequence[Mark]) -> NDArray[np.intp]:
    """Return pairs of indices in two rows: of an outline, and of a detection centred in it."""
    areas, held = (
        np.array([m.shape.geometry for m in some], object) for some in (outlines, detections)
    )
    return shapely.STRtree(shapely.centroid(held)).query(areas, "contains")
