"""How an annotation file is read, for `inspect`."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import shapely

from steadyslide.data.labels import detections
from steadyslide.data.labels.marks import to_marks, warn_unclassified
from steadyslide.io.annotations.faults import outlines_outside
from steadyslide.io.annotations.masks import RasterMask
from steadyslide.io.annotations.reading import MASK, annotation_format, read_annotation
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.slides.slide import Slide


def describe_annotation(path: Path, slide: Slide | None) -> dict[str, Any]:
    """Return what a file holds, each class under the name by which params would map it.

    Without its slide, NDPA has no size in pixels, and a mask is measured in its own.
    """
    if annotation_format(path) == MASK:
        mask = RasterMask(path)
        scale_x, scale_y = mask.grid_on(slide).scale if slide else (1, 1)
        return {
            "format": MASK.name,
            "classes": {
                mask.names(value)[-1]: {"area_px": n * scale_x * scale_y, "shapes": 0, "points": 0}
                for value, n in mask.counts.items()
            },
            "reviewed": [],
            "skipped": [],
            "outside": [],
        }
    annotation = read_annotation(path, slide)
    marks = to_marks(path, annotation.shapes, {}, slide)
    outlines = [mark for mark in marks if mark.shape.is_outline]
    warn_unclassified(path, outlines)
    skipped = dict.fromkeys(annotation.skipped + detections.count(marks))
    classes = defaultdict(list)
    by_colour = len({mark.shape.colour for mark in outlines if mark.is_unclassified}) > 1
    for shape in (mark.shape for mark in marks if not mark.is_reviewed):
        classes[shape.name or (by_colour and shape.colour) or "unclassified"].append(shape)
    in_pixels = annotation.in_pixels
    return {
        "format": annotation.format.name,
        "classes": {name: _describe_class(some, in_pixels) for name, some in classes.items()},
        "reviewed": [mark.shape.reference for mark in marks if mark.is_reviewed],
        "skipped": [entry._asdict() for entry in skipped],
        "outside": outlines_outside([shape for shape, _ in outlines], slide) if slide else [],
    }


def _describe_class(shapes: list[Shape], in_pixels: bool) -> dict[str, Any]:
    outlines = [shape.geometry for shape in shapes if shape.is_outline]
    points = [shape.geometry for shape in shapes if not shape.geometry.area]
    return {
        "area_px": float(shapely.area(outlines).sum()) if in_pixels else None,
        "shapes": len(outlines),
        "points": len(shapely.get_coordinates(points)),
        "detections": sum(shape.is_detected_outline for shape in shapes),
        "colours": sorted({shape.colour for shape in shapes if shape.colour}),
    }
