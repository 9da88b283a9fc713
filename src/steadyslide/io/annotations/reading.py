"""Any annotation file, recognised by its content."""

from pathlib import Path

from steadyslide.core.errors import AnnotationError
from steadyslide.io.annotations import asap, geojson, imagescope, ndpa
from steadyslide.io.annotations.faults import naming_faults, warn_skipped
from steadyslide.io.annotations.shapes import Annotation
from steadyslide.io.annotations.xml_stream import root_tag
from steadyslide.io.slides.slide import Slide

MASK = "mask"
MAX_OUTLINE_BYTES = 512 << 20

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
