"""An annotation as the centres of objects: from points, small outlines, or dots in a mask."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely

from steadyslide.annotations.detections import accept_detections, count_detections
from steadyslide.annotations.faults import warn_skipped, warn_unclassified
from steadyslide.annotations.masks import RasterMask
from steadyslide.annotations.meanings import Mark, sole_target, to_marks
from steadyslide.annotations.objects import seams
from steadyslide.annotations.painting import Painter
from steadyslide.annotations.reading import MASK, annotation_format, read_annotation
from steadyslide.annotations.shapes import Vertices
from steadyslide.annotations.truth import (
    OTHER,
    UNLABELLED,
    Truth,
    is_target,
    load_truth,
    outline_truth,
)
from steadyslide.errors import AnnotationError, name_some
from steadyslide.geometry import Box, Grid, Pixels
from steadyslide.settings.labels import LabelSettings
from steadyslide.slides.slide import Slide

_BLOCK, _LARGEST_DOT = 2048, 256  # in a mask's pixels
_LARGEST_OBJECT = 20  # the side of its square, in radii of the disc
_OTHER_DISC = 2  # the radius around a point that is no target, in radii of the disc


@dataclass(frozen=True)
class Points:
    xy: Vertices  # in level-0 pixels
    classes: Pixels


@dataclass(frozen=True)
class PointTruth:
    """Each point is learnt as a small disc of its class."""

    points: Points
    regions: Truth  # says what is unlabelled
    discs: Painter
    unknown_names: list[str]
    outside: list[str]

    @property
    def is_sparse(self) -> bool:
        return self.regions.is_sparse

    def window(self, grid: Grid, box: Box) -> Pixels:
        regions = self.regions.marks(grid, box)
        codes = np.full_like(regions, OTHER)
        if self.is_sparse:
            codes[regions != OTHER] = UNLABELLED
        self.discs.paint(codes, grid, box)
        codes[regions == UNLABELLED] = UNLABELLED
        return codes


def load_points(path: Path, slide: Slide, labels: LabelSettings, radius: float) -> PointTruth:
    """`radius` is that of the discs, in level-0 pixels."""
    if annotation_format(path) == MASK:
        regions = load_truth(path, slide, labels)
        marks = _dots(regions, RasterMask(path).grid_on(slide))
        unknown, outside = regions.unknown_names, regions.outside
    else:
        regions, marks, unknown, outside = _drawn(path, slide, labels, radius)
    xy, codes = marks[:, :2], marks[:, 2].astype(np.uint8)
    radii = np.where(is_target(codes), radius, _OTHER_DISC * radius)
    discs = Painter(list(shapely.buffer(shapely.points(xy), radii, quad_segs=4)), codes.tolist())
    points = Points(xy[is_target(codes)], codes[is_target(codes)])
    return PointTruth(points, regions, discs, unknown, outside)


def _drawn(
    path: Path, slide: Slide, labels: LabelSettings, radius: float
) -> tuple[Truth, Vertices, list[str], list[str]]:
    """Return the regions, each point's x, y and code, unknown names, and what misses the slide."""
    annotation, meanings = read_annotation(path, slide), labels.meanings()
    largest = (_LARGEST_OBJECT * radius) ** 2
    marks = to_marks(path, annotation.shapes, meanings, slide, largest)
    unknown = {shape.name for shape, meaning in marks if shape.name and meaning is None}
    # Cell detection finds every kind of cell, and points were set on those that matter.
    cells = count_detections((m.shape for m in marks if m.is_unclassified), "they have no class")
    warn_skipped(path, cells)
    marks = accept_detections(path, _without_cells(marks), meanings)
    if any(shape.name for shape in annotation.shapes):
        warn_unclassified(path, [mark.shape for mark in marks if mark.is_unclassified])
    marks = [sole_target(path, mark, meanings) if mark.is_unclassified else mark for mark in marks]
    regions = outline_truth(
        [mark for mark in marks if mark.shape.is_outline and not mark.is_target],
        slide,
        labels.sparse,
    )
    points, outside = [np.empty((0, 3))], []
    for shape, meaning in marks:
        code = meaning if isinstance(meaning, int) else OTHER if meaning == "other" else UNLABELLED
        is_region = shape.is_outline and not isinstance(meaning, int)
        if is_region or (code == OTHER and not regions.is_sparse):
            continue
        if shape.geometry.area > largest:
            raise AnnotationError(
                f"{path}: {shape.reference} is too large to be one object. If it is the region "
                "that was gone through, give it a class that is under labels.reviewed."
            )
        xy = shapely.get_coordinates(
            shape.geometry.centroid if shape.is_outline else shape.geometry
        )
        # A click on the image's very edge may land a pixel beyond it.
        if ((xy < -1) | (xy > (slide.width + 1, slide.height + 1))).any():
            outside.append(shape.reference)
        points.append(np.c_[xy, np.full(len(xy), code)])
    if (skipped := annotation.skipped + cells) and len(points) == 1:
        raise AnnotationError(
            f"{path} marks no object, and has shapes that can't be used "
            f"({name_some(one.shape for one in skipped)}). Mark points, or delete those."
        )
    return regions, np.concatenate(points), sorted(unknown), outside + regions.outside


def _without_cells(marks: list[Mark]) -> list[Mark]:
    """Leave out detected outlines that have no class, or that a point marks a second time."""
    points = shapely.STRtree(
        shapely.get_parts([s.geometry for s, _ in marks if not s.geometry.area])
    )
    return [
        mark
        for mark in marks
        if not mark.shape.is_detected_outline
        or not (mark.is_unclassified or len(points.query(mark.shape.geometry, "contains")))
    ]


def _dots(truth: Truth, grid: Grid) -> Vertices:
    marks = [np.empty((0, 3))]
    for block in grid.box.blocks(_BLOCK):
        area = block.grown(_LARGEST_DOT).clipped(grid.box)
        codes, objects = truth.window(grid, area), truth.objects(grid, area)
        dots = ((objects > 0) & ~seams(objects)).view(np.uint8)
        count, parts, _, centres = cv2.connectedComponentsWithStats(dots, connectivity=4)
        classes = np.zeros(count)
        classes[np.asarray(parts, np.intp)] = codes
        xy = centres + np.array([area.x, area.y]) + 0.5
        own = ((xy >= block[:2]) & (xy < (block.right, block.bottom))).all(1)
        own[0] = False
        marks.append(np.c_[xy * (grid.scale_x, grid.scale_y), classes][own])
    return np.concatenate(marks)
