"""DICOM: the files of one series, in one folder, are one slide."""

from pathlib import Path

from openslide import OpenSlide, OpenSlideError

from steadyslide.io.slides.backends.base import SlideFormat
from steadyslide.io.slides.backends.openslide import open_with_openslide


def series_in(folder: Path) -> list[list[Path]]:
    """Group a folder's files by series; those that don't open make one group."""
    series: dict[str | None, list[Path]] = {}
    for path in sorted(path for path in folder.iterdir() if path.suffix.lower() in FORMAT.suffixes):
        try:
            with OpenSlide(path) as slide:
                uid = slide.properties.get("dicom.SeriesInstanceUID")
        except OpenSlideError:
            uid = None
        series.setdefault(uid, []).append(path)
    return list(series.values())


FORMAT = SlideFormat(
    "DICOM",
    (".dcm", ".dicom"),
    lambda path: OpenSlide.detect_format(path) == "dicom",
    open_with_openslide,
    files=lambda path: next(files for files in series_in(path.parent) if path in files),
)
