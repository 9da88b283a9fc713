"""DICOM: the files of one series, in one folder, are one slide."""

import warnings
from contextlib import ExitStack, suppress
from functools import lru_cache
from pathlib import Path
from typing import NamedTuple

from steadyslide.core.errors import PARSER_ERRORS
from steadyslide.core.geometry import Box
from steadyslide.io.slides.backends.base import SlideFormat, Source, unsupported, whole_factor
from steadyslide.io.slides.backends.openslide import open_with_openslide

SUFFIXES = ".dcm", ".dicom"
WHOLE_SLIDE_CLASS = "1.2.840.10008.5.1.4.1.1.77.1.6"


class _Header(NamedTuple):
    series: str | None = None
    is_other_kind: bool = False  # sound, but no whole-slide image
    level: Box | None = None  # None for a label or an overview
    spacing: float | None = None


def is_dicom(path: Path) -> bool:
    # A medium's index is no image, and a file that is also a TIFF is what its name says.
    if path.name.upper() == "DICOMDIR" or path.suffix.lower() in (".tif", ".tiff"):
        return False
    with suppress(OSError), path.open("rb") as file:
        return file.read(132)[128:] == b"DICM"
    return False


def series_in(folder: Path) -> list[list[Path]]:
    """Group a folder's files by series; those that can't be parsed make one group."""
    series: dict[str | None, list[Path]] = {}
    for path in sorted(filter(Path.is_file, folder.glob("[!.]*"))):
        if path.suffix.lower() in SUFFIXES or is_dicom(path):
            series.setdefault(_header(path).series, []).append(path)
    return list(series.values())


def _files(path: Path) -> list[Path]:
    return next((files for files in series_in(path.parent) if path in files), [path])


def _header(path: Path) -> _Header:
    status = path.stat()
    return _parsed_header(path.absolute(), status.st_mtime_ns, status.st_size)


@lru_cache(1 << 16)
def _parsed_header(path: Path, *_version: int) -> _Header:
    import pydicom
    from pydicom.errors import BytesLengthException, InvalidDicomError

    header, faults = _Header(), (InvalidDicomError, BytesLengthException, EOFError, AttributeError)
    with suppress(*faults, *PARSER_ERRORS), warnings.catch_warnings(action="ignore"):
        tags = pydicom.dcmread(path, stop_before_pixels=True, defer_size="1 MB")
        header = _Header(str(tags.SeriesInstanceUID), tags.SOPClassUID != WHOLE_SLIDE_CLASS)
        if tags.ImageType[2] == "VOLUME":
            level = Box(0, 0, tags.TotalPixelMatrixColumns, tags.TotalPixelMatrixRows)
            header = header._replace(level=level)
            measures = tags.SharedFunctionalGroupsSequence[0].PixelMeasuresSequence[0]
            header = header._replace(spacing=float(measures.PixelSpacing[0]))
    return header


def _open(path: Path, resources: ExitStack) -> Source:
    """OpenSlide takes a level's scale from its size, which is wrong for a padded one."""
    if _header(path).is_other_kind:
        raise unsupported(path, "it is DICOM, but not a whole-slide image")
    headers = map(_header, _files(path))
    spacings = {one.level: one.spacing for one in headers if one.level and one.spacing}
    full = max(spacings, key=lambda level: level.area, default=None)
    scales = {level: size / spacings[full] for level, size in spacings.items() if full}
    for level, scale in scales.items():
        if full and scale < 1.01 and not whole_factor(full, level):
            advice = "Put the files of each scan in a folder of their own"
            raise unsupported(path, "its series holds several scans", advice)
    return open_with_openslide(path, resources, scales)


FORMAT = SlideFormat("DICOM", SUFFIXES, is_dicom, _open, _files)
