"""The formats of slides. A new one is a file in `backends`, and a line here."""

from pathlib import Path

from steadyslide.core.errors import SlideError
from steadyslide.io.slides.backends import czi, dicom, image, indexed, openslide, tiff, vsi
from steadyslide.io.slides.backends.base import SlideFormat, unsupported

# The first that recognises a file reads it.
FORMATS = (
    dicom.FORMAT,
    indexed.FORMAT,
    czi.FORMAT,
    vsi.FORMAT,
    openslide.FORMAT,
    tiff.FORMAT,
    image.FORMAT,
)
BY_SUFFIX = {suffix: one for one in FORMATS for suffix in one.suffixes}
# Slides that no reader here opens. In a folder they fail by name, so that none goes unnoticed.
UNSUPPORTED_SUFFIXES = (
    *(".isyntax", ".i2syntax", ".kfb", ".sdpc", ".tmap", ".mds", ".mdsx", ".ibl", ".zif", ".vmic"),
    *(".ndpis", ".afi", ".ets", ".zvi", ".lif", ".nd2", ".oir", ".jp2", ".jpx", ".j2k"),
)


def slide_format(path: Path) -> SlideFormat:
    if found := next((one for one in FORMATS if one.recognises(path)), None):
        return found
    if path.suffix.lower() in UNSUPPORTED_SUFFIXES:
        raise unsupported(path, f"Steadyslide has no reader for {path.suffix.lower()} files")
    raise SlideError(
        f"{path} is unreadable: it is damaged, or in none of these formats: "
        f"{'; '.join(one.title for one in FORMATS)}. Copy it again, or export it as one of those."
    )
