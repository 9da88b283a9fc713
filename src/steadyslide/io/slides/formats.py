"""The formats of slides. A new one is a file in `backends`, and a line here."""

from pathlib import Path

from steadyslide.core.errors import SlideError
from steadyslide.io.slides.backends import dicom, image, indexed, openslide, tiff
from steadyslide.io.slides.backends.base import SlideFormat

# The first that recognises a file reads it.
FORMATS = (
    dicom.FORMAT,
    indexed.FORMAT,
    openslide.FORMAT,
    tiff.FORMAT,
    image.FORMAT,
)
BY_SUFFIX = {suffix: one for one in FORMATS for suffix in one.suffixes}


def slide_format(path: Path) -> SlideFormat:
    if found := next((one for one in FORMATS if one.recognises(path)), None):
        return found
    raise SlideError(
        f"{path} is unreadable: it is damaged, or in none of these formats: "
        f"{'; '.join(one.title for one in FORMATS)}. Copy it again, or export it as one of those."
    )
