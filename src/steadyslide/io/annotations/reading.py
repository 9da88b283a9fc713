"""Any annotation file, recognised by its content. A new format is a file, and a line here."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from steadyslide.core.errors import AnnotationError
from steadyslide.io.annotations import asap, geojson, imagescope, masks, ndpa
from steadyslide.io.annotations.faults import naming_faults, warn_skipped
from steadyslide.io.annotations.shapes import BASAL, Annotation, AnnotationFormat
from steadyslide.io.slides.slide import Slide

MASK = masks.FORMAT
FORMATS = (
    ndpa.FORMAT,
    geojson.FORMAT,
    asap.FORMAT,
    imagescope.FORMAT,
    MASK,
)
# Where a slide has several files, the earliest of these is drafted into its row.
OUTLINE_SUFFIXES = [suffix for one in FORMATS if one != MASK for suffix in one.suffixes]
MAX_OUTLINE_BYTES = 512 << 20

_REFUSED_STARTS = {
    b"\xff\xd8": "is a JPEG, whose compression changes a mask's values. Save the mask as PNG",
    b"PK": "is a ZIP archive. Unpack it first",
    b"\x1f\x8b": "is compressed with gzip. Unpack it first",
    b"\xac\xed": "is QuPath's own data. In QuPath, use File > Export objects as GeoJSON",
}


def annotation_format(path: Path) -> AnnotationFormat:
    with naming_faults(path), path.open("rb") as file:
        head = file.read(4096)
        if found := next((one for one in FORMATS if one.recognises(path, head)), None):
            return found
    cause = next(
        (cause for start, cause in _REFUSED_STARTS.items() if head.startswith(start)),
        f"is not an annotation. Give one of: {', '.join(one.title for one in FORMATS)}",
    )
    raise AnnotationError(f"{path} {cause if head else 'is empty. Save it again'}.")


def read_annotation(path: Path, slide: Slide | None, warn: bool = True) -> Annotation:
    """Read a file of outlines and points, and warn once for each reason to skip a shape."""
    annotation = Annotation(path, slide, annotation_format(path))
    if annotation.format != MASK and path.stat().st_size > MAX_OUTLINE_BYTES:
        raise AnnotationError(
            f"{path} is larger than {MAX_OUTLINE_BYTES >> 20} MiB. "
            "Export only the drawn outlines, or use a mask."
        )
    with naming_faults(path), _collector_paused():
        annotation.format.read(annotation)
    warn_skipped(path, [one for one in annotation.skipped if warn and one.reason != BASAL])
    return annotation


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Shapes form no cycles, and scanning a million of them again and again takes seconds."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
