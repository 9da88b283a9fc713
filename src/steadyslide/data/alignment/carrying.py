"""FIXED's annotation, carried to MOVING."""

import logging
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from numpy.typing import NDArray

from steadyslide.core.errors import name_some
from steadyslide.core.geometry import Box
from steadyslide.data.alignment.record import Alignment
from steadyslide.data.labels.marks import to_marks
from steadyslide.io.annotations.faults import outlines_outside, require_inside
from steadyslide.io.annotations.reading import MASK, annotation_format, read_annotation
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.slides.slide import Slide

REVIEWED = "reviewed"
_VERTICES_PER_NODE, _MIN_EDGE = 4, 2

log = logging.getLogger(__name__)


def read_shapes(path: Path, slide: Slide) -> tuple[list[Shape], bool]:
    """Return them, and whether the file says that they are only examples."""
    if annotation_format(path) == MASK:
        from steadyslide.io.annotations.mask_shapes import trace_mask

        return trace_mask(path, slide), False
    shapes = (annotation := read_annotation(path, slide)).shapes
    require_inside(path, slide, outlines_outside([one for one in shapes if one.is_outline], slide))
    return shapes, annotation.is_sparse


def carry(
    path: Path, shapes: Sequence[Shape], alignment: Alignment, fixed: Slide, moving: Slide
) -> list[Shape]:
    """Return the shapes in MOVING's pixels, cut to what both slides show."""
    geometries = _carried([shape.geometry for shape in shapes], alignment, fixed)
    nuclei = _carried([shape.nucleus or shapely.Polygon() for shape in shapes], alignment, fixed)
    carried = [
        replace(shape, geometry=geometry, nucleus=nucleus or None)
        for shape, geometry, nucleus in zip(shapes, geometries, nuclei, strict=True)
    ]
    lost = [new.reference for old, new in zip(shapes, carried, strict=True) if _is_lost(old, new)]
    if lost:
        log.warning("%s: left out what isn't on %s: %s.", path, moving.path, name_some(lost))
    carried = _with_boxes_kept(path, shapes, carried, fixed, moving)
    return [shape for shape in carried if not shape.geometry.is_empty]


def _carried(geometries: Sequence[Any], alignment: Alignment, fixed: Slide) -> NDArray[Any]:
    shown = _cut(np.array(geometries, object), fixed.box)
    if field := alignment.transform.field:  # straight edges bend
        is_area = shapely.area(shown) > 0
        step = max(min(field.spacing) / _VERTICES_PER_NODE, _MIN_EDGE)
        shown[is_area] = shapely.segmentize(shown[is_area], step)
    return _cut(shapely.transform(shown, alignment.to_moving), alignment.moving_bounds)


def _cut(geometries: NDArray[Any], box: Box) -> NDArray[Any]:
    frame = shapely.box(box.x, box.y, box.right, box.bottom)
    shapely.prepare(frame)
    for at in np.flatnonzero(~shapely.covers(frame, geometries) & ~shapely.is_empty(geometries)):
        if geometries[at].area:
            parts = shapely.get_parts(frame.intersection(shapely.make_valid(geometries[at])))
            geometries[at] = shapely.union_all(parts[shapely.area(parts) > 0])
        else:  # an intersection would sort the points, and merge those that coincide
            parts = shapely.get_parts(geometries[at])
            geometries[at] = shapely.MultiPoint(list(parts[shapely.covers(frame, parts)]))
    return geometries


def _is_lost(old: Shape, new: Shape) -> bool:
    """Say whether a shape is gone, or some of its points are."""
    before, after = shapely.get_num_coordinates([old.geometry, new.geometry])
    return not after or (after < before and not old.geometry.area)


def _with_boxes_kept(
    path: Path, shapes: Sequence[Shape], carried: list[Shape], fixed: Slide, moving: Slide
) -> list[Shape]:
    """A box around reviewed work has no class, and would pass for the target once bent or cut."""

    def roles(some: Sequence[Shape], slide: Slide) -> list[object]:
        marks = to_marks(path, [shape for shape in some if not shape.geometry.is_empty], {}, slide)
        meanings = {id(mark.shape): mark.meaning for mark in marks}
        return [meanings.get(id(shape), "ignore") for shape in some]

    before = roles(shapes, fixed)
    if "box" not in before:
        return carried
    after = roles(carried, moving)
    if all(old == new or new == "ignore" for old, new in zip(before, after, strict=True)):
        return carried
    log.warning(
        "%s: the reviewed region is no whole rectangle on %s, so it gets the class %r. "
        "List that under labels.reviewed.",
        *(path, moving.path, REVIEWED),
    )
    return [
        replace(shape, name=REVIEWED) if role == "box" else shape
        for shape, role in zip(carried, before, strict=True)
        if role != "ignore"
    ]
