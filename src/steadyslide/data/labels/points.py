"""An annotation as the centres of objects: from points, small outlines, or dots in a mask."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np
import shapely

from steadyslide.core.errors import AnnotationError, name_some
from steadyslide.core.geometry import Box, Grid, Mask, Pixels, Points
from steadyslide.core.rasterize import Rasterizer
from steadyslide.data.labels import detections
from steadyslide.data.labels.base import OTHER, UNLABELLED, Labels, LabelSource, code_of, is_target
from steadyslide.data.labels.instances import borders
from steadyslide.data.labels.marks import Mark, classified, to_marks, warn_unclassified
from steadyslide.data.labels.regions import from_mask, from_outlines, region_labels
from steadyslide.io.annotations.masks import RasterMask
from steadyslide.io.annotations.reading import MASK, annotation_format, read_annotation
from steadyslide.io.slides.slide import Slide
from steadyslide.settings.labels import LabelSettings

_BLOCK, _LARGEST_DOT = 2048, 256  # in a mask's pixels
_LARGEST_OBJECT = 20  # the side of its square, in radii of the disc
_OTHER_DISC = 2  # the radius around a point that is no target, in radii of the disc


def point_labels(source: LabelSource) -> Labels:
    """Each point is learnt as a small disc of its class."""
    slide, tile = source.slide, source.tile
    if not (path := source.annotation_alone()):
        if (whole := region_labels(source)).image_class in (OTHER, UNLABELLED):
            return whole
        raise AnnotationError(f"{slide.path} has a label but no points. Give it an annotation.")
    radius = tile.point_um / min(slide.pixel_size(tile.mpp))
    if annotation_format(path) == MASK:
        regions = from_mask(mask := RasterMask(path), slide, source.settings)
        points = _dots(regions, mask.grid_on(slide))
    else:
        regions, points = _drawn(path, slide, source.settings, (_LARGEST_OBJECT * radius) ** 2)
    classes = points[:, 2].astype(np.uint8)
    radii = np.where(is_target(classes), radius, _OTHER_DISC * radius)
    outlines = shapely.buffer(shapely.points(points[:, :2]), radii, quad_segs=4)
    discs = Rasterizer(list(zip(outlines, classes.tolist(), strict=True)))

    def window(grid: Grid, box: Box) -> Pixels:
        drawn = regions.window(grid, box)
        codes = np.full_like(drawn, OTHER)
        if regions.is_sparse:
            codes[drawn != OTHER] = UNLABELLED
        discs.paint(codes, grid, box)
        codes[drawn == UNLABELLED] = UNLABELLED
        return codes

    def outlined(grid: Grid, box: Box) -> Mask:
        """A disc may be smaller than the grid's pixels, so each point marks the one it lies in."""
        marked = np.zeros((box.height, box.width), bool)
        xy = np.floor(grid.from_level0(points[:, :2])).astype(int) - box[:2]
        x, y = xy[((xy >= 0) & (xy < box[2:])).all(axis=1)].T
        marked[y, x] = True
        return marked | regions.outlined(grid, box) if regions.outlined else marked

    targets = points[is_target(classes)]
    return replace(regions, window=window, instances=None, outlined=outlined, points=targets)


def _drawn(
    path: Path, slide: Slide, settings: LabelSettings, largest: float
) -> tuple[Labels, Points]:
    """Return the regions, and each point's x, y and code."""
    annotation, meanings = read_annotation(path, slide), settings.meanings()
    marks = to_marks(path, annotation.shapes, meanings, slide, largest)
    unknown = sorted({shape.name for shape, meaning in marks if shape.name and meaning is None})
    # Cell detection finds every kind of cell, and points were set on those that matter.
    cells = detections.warn(path, (m for m in marks if m.is_unclassified), "they have no class")
    marks = detections.accept(path, _without_cells(marks), settings)
    if any(shape.name for shape in annotation.shapes):
        warn_unclassified(path, marks)
    marks = classified(path, marks, meanings)
    outlines = [mark for mark in marks if mark.shape.is_outline and not mark.is_target]
    regions = from_outlines(outlines, slide, settings.sparse or annotation.is_sparse)
    points, outside = [np.empty((0, 3))], []
    for shape, meaning in (mark for mark in marks if mark.is_target or not mark.shape.is_outline):
        if meaning == "other" and not regions.is_sparse:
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
        points.append(np.c_[xy, np.full(len(xy), code_of(meaning))])
    if (skipped := annotation.skipped + cells) and len(points) == 1:
        raise AnnotationError(
            f"{path} marks no object, and has shapes that can't be used "
            f"({name_some(one.shape for one in skipped)}). Mark points, or delete those."
        )
    regions = replace(regions, unknown_names=unknown, outside=outside + regions.outside)
    return regions, np.concatenate(points)


def _without_cells(marks: list[Mark]) -> list[Mark]:
    """Leave out detected outlines that have no class, or that a point marks a second time."""
    clicks = [shape.geometry for shape, _ in marks if not shape.geometry.area]
    points = shapely.STRtree(shapely.get_parts(clicks))
    return [
        mark
        for mark in marks
        if not mark.shape.is_detected_outline
        or not (mark.is_unclassified or len(points.query(mark.shape.geometry, "contains")))
    ]


def _dots(labels: Labels, grid: Grid) -> Points:
    assert labels.instances
    marks = [np.empty((0, 3))]
    for block in grid.box.blocks(_BLOCK):
        area = block.expanded(_LARGEST_DOT).clipped(grid.box)
        codes, objects = labels.window(grid, area), labels.instances(grid, area)
        dots = ((objects > 0) & ~borders(objects)).view(np.uint8)
        count, parts, _, centres = cv2.connectedComponentsWithStats(dots, connectivity=4)
        classes = np.zeros(count)
        classes[np.asarray(parts, np.intp)] = codes
        xy = centres + np.array([area.x, area.y]) + 0.5
        own = ((xy >= block[:2]) & (xy < (block.right, block.bottom))).all(1)
        own[0] = False
        marks.append(np.c_[grid.to_level0(xy), classes][own])
    return np.concatenate(marks)
