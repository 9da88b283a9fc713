"""Any annotation file, recognised by its content."""

from collections import defaultdict
from pathlib import Path
from typing import Any

import shapely

from steadyslide.annotations import asap, geojson, imagescope, ndpa
from steadyslide.annotations.detections import NO_REGIONS, count_detections
from steadyslide.annotations.faults import (
    naming_faults,
    outlines_outside,
    warn_skipped,
    warn_unclassified,
)
from steadyslide.annotations.masks import RasterMask
from steadyslide.annotations.meanings import to_marks
from steadyslide.annotations.shapes import Annotation, Shape
from steadyslide.annotations.xml_stream import root_tag
from steadyslide.errors import AnnotationError
from steadyslide.slides.slide import Slide

MASK = "mask"
MAX_OUTLINE_BYTES = 512 << 20

_UNCLASSIFIED = "unclassified"
_XML_ROOTS = {
    "annotations": ndpa.FORMAT,
    "ASAP_Annotations": asap.FORMAT,
    "Annotations": imagescope.FORMAT,
}
_IMAGE_STARTS = (b"\x89PNG", b"II*\0", b"MM\0*", b"II+\0", b"MM\0+", b"BM", b"GIF8")
_REFUSED_STARTS = {
    b"\xff\xd8": "is a JPEG, whose compression changes a mask's values. Save the mask as PNG",
    b"PK": "is a ZIP archive. Unpack it first",
    b"\x1f\x8b": "is compressed with gzip. Unpack it first",
    b"\xac\xed": "is QuPath's own data. In QuPath, use File > Export objects as GeoJSON",
}


def annotation_format(path: Path) -> str:
    """Return "ndpa", "geojson", "asap", "imagescope" or "mask"; anything else is an error."""
    with naming_faults(path):
        with path.open("rb") as file:
            head = file.read(4096)
        if head.startswith(_IMAGE_STARTS):
            return MASK
        first = head.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1]
        if first in (b"{", b"[", b"<") and path.stat().st_size > MAX_OUTLINE_BYTES:
            raise AnnotationError(
                f"{path} is larger than {MAX_OUTLINE_BYTES >> 20} MiB. "
                "Export only the drawn outlines, or use a mask."
            )
        if first in (b"{", b"["):
            return geojson.FORMAT
        if first == b"<" and (root := root_tag(path)) in _XML_ROOTS:
            return _XML_ROOTS[root]
    cause = next(
        (cause for start, cause in _REFUSED_STARTS.items() if head.startswith(start)),
        "is not an annotation. Give NDPA, QuPath GeoJSON, ASAP or ImageScope XML, or a mask image",
    )
    raise AnnotationError(f"{path} {cause if head else 'is empty. Save it again'}.")


def read_annotation(path: Path, slide: Slide | None) -> Annotation:
    """Read a file of outlines and points, and warn once for each reason to skip a shape."""
    with naming_faults(path):
        match annotation_format(path):
            case ndpa.FORMAT:
                annotation = ndpa.read_ndpa(path, slide)
            case geojson.FORMAT:
                annotation = geojson.read_geojson(path, slide)
            case asap.FORMAT:
                annotation = asap.read_asap(path)
            case imagescope.FORMAT:
                annotation = imagescope.read_imagescope(path)
            case _:
                raise AnnotationError(f"{path} is an image. Give a file of outlines or points.")
    warn_skipped(path, annotation.skipped)
    return annotation


def describe_annotation(path: Path, slide: Slide | None) -> dict[str, Any]:
    """Return what a file holds, each class under the name by which params would map it.

    Without its slide, NDPA has no size in pixels, and a mask is measured in its own.
    """
    if annotation_format(path) == MASK:
        mask = RasterMask(path)
        scale_x, scale_y = mask.scale_on(slide) if slide else (1, 1)
        return {
            "format": MASK,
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
    shapes = [mark.shape for mark in marks if not mark.is_reviewed]
    outlines = [shape for shape in shapes if shape.is_outline]
    warn_unclassified(path, [shape for shape in outlines if not shape.name])
    skipped = dict.fromkeys(annotation.skipped + count_detections(shapes, NO_REGIONS))
    classes = defaultdict(list)
    by_colour = len({shape.colour for shape in outlines if not shape.name}) > 1
    for shape in shapes:
        classes[shape.name or (by_colour and shape.colour) or _UNCLASSIFIED].append(shape)
    in_pixels = slide is not None or annotation.format != ndpa.FORMAT
    return {
        "format": annotation.format,
        "classes": {name: _describe_class(some, in_pixels) for name, some in classes.items()},
        "reviewed": [mark.shape.reference for mark in marks if mark.is_reviewed],
        "skipped": [entry._asdict() for entry in skipped],
        "outside": outlines_outside([m.shape for m in marks if m.shape.is_outline], slide)
        if slide
        else [],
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
