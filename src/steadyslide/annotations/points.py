"""An annotation as the centres of objects: from points, small outlines, or dots in a mask."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely

from steadyslide.annotations.faults import skip_detections, warn_unclassified
from steadyslide.annotations.masks import RasterMask
from steadyslide.annotations.objects import seams
from steadyslide.annotations.painting import Painter
from steadyslide.annotations.reading import MASK, annotation_format, read_annotation
from steadyslide.annotations.shapes import Shape, Vertices
from steadyslide.annotations.truth import (
    OTHER,
    UNLABELLED,
    Truth,
    is_target,
    load_truth,
    meaning_of,
    outline_truth,
    untitled_meaning,
)
from steadyslide.errors import AnnotationError, name_some
from steadyslide.geometry import Box, Grid, Pixels
from steadyslide.settings.labels import LabelSettings, Meaning
from steadyslide.slides.slide import Slide

_BLOCK, _LARGEST_DOT = 2048, 256  # in a mask's pixels
_LARGEST_OBJECT = 20  # the side of its square, in radii of the disc
_DOUBT = 2  # around a point of no known class, so many radii are left unlabelled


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

    def window(self, grid: Grid, box: Box) -> Pixels:
        unlabelled = self.regions.window(grid, box) == UNLABELLED
        codes = np.full(unlabelled.shape, OTHER, np.uint8)
        self.discs.paint(codes, grid, box)
        codes[unlabelled] = UNLABELLED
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
    radii = np.where(is_target(codes), radius, _DOUBT * radius)
    discs = Painter(list(shapely.buffer(shapely.points(xy), radii, quad_segs=4)), codes.tolist())
    points = Points(xy[is_target(codes)], codes[is_target(codes)])
    return PointTruth(points, regions, discs, unknown, outside)


def _drawn(
    path: Path, slide: Slide, labels: LabelSettings, radius: float
) -> tuple[Truth, Vertices, list[str], list[str]]:
    """Return the regions, each point's x, y and code, unknown names, and what misses the slide."""
    annotation, meanings = read_annotation(path, slide), labels.meanings()
    shapes = annotation.shapes
    skipped = annotation.skipped + skip_detections(path, shapes)
    regions: list[tuple[Shape, Meaning | None]] = []
    marks, untitled, unknown, outside = [np.empty((0, 3))], [], set(), []
    for shape in shapes:
        meaning = meaning_of(shape, meanings)
        if meaning is None and shape.name:
            unknown.add(shape.name)
        elif meaning is None:
            untitled.append(shape)
            meaning = untitled_meaning(path, meanings)
        if meaning in ("other", "ignore") or (shape.is_detection and shape.geometry.area):
            continue
        if shape.is_outline and not isinstance(meaning, int):
            regions.append((shape, meaning))
            continue
        if shape.is_outline and shape.geometry.area > (_LARGEST_OBJECT * radius) ** 2:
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
        marks.append(
            np.c_[xy, np.full(len(xy), meaning if isinstance(meaning, int) else UNLABELLED)]
        )
    if skipped and len(marks) == 1:
        raise AnnotationError(
            f"{path} marks no object, and has shapes that can't be used "
            f"({name_some(one.shape for one in skipped)}). Mark points, or delete those."
        )
    if any(shape.name for shape in shapes):
        warn_unclassified(path, untitled)
    truth = outline_truth(regions, slide)
    return truth, np.concatenate(marks), sorted(unknown), outside + truth.outside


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
