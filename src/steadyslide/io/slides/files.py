"""Which files are slides, and which belong together."""

import hashlib
import logging
import os
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from openslide import OpenSlide, OpenSlideError

from steadyslide.core.errors import SlideError
from steadyslide.core.files import digest, file_digest
from steadyslide.io.results.folders import STATE_FOLDER, SUMMARY
from steadyslide.io.slides.backends.base import unreadable

log = logging.getLogger(__name__)

DICOM_SUFFIXES = {".dcm", ".dicom"}
# Files that only point to the pixels.
INDEX_SUFFIXES = {".mrxs", ".vms", ".vmu"}
SLIDE_SUFFIXES = {
    *(".svs", ".ndpi", ".scn", ".bif", ".svslide", ".czi", ".avs", ".qptiff"),
    *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".png", ".jpg", ".jpeg", ".bmp"),
    *DICOM_SUFFIXES,
    *INDEX_SUFFIXES,
}
_SAMPLES, _SAMPLE_BYTES = 16, 65_536


def list_files(folder: Path, follow_links: bool = True) -> list[Path]:
    """Return the files below a folder, sorted, without hidden ones and earlier results.

    Each subfolder is entered once, under its own name rather than a link's.
    """
    files, entered, waiting = [], dict[Path, Path](), deque([folder])
    while waiting:
        current = waiting.popleft()
        if (first := entered.setdefault(current.resolve(), current)) != current:
            log.warning("Left out %s: it is the same folder as %s.", current, first)
            continue
        try:
            paths = sorted(path for path in current.iterdir() if not path.name.startswith("."))
            holds_results = (current / STATE_FOLDER).exists()
        except OSError as error:
            log.warning("Left out %s: %s.", current, error.strerror)
            continue
        for path in paths:
            if not os.path.isdir(path):  # noqa: PTH112 - Path.is_dir raises without permission
                files.append(path)
            elif holds_results and (path / SUMMARY).exists():
                continue
            elif not path.is_symlink():
                waiting.appendleft(path)
            elif is_loop(path):
                log.warning("Left out %s: it links to a folder that holds it.", path)
            elif follow_links:
                waiting.append(path)
            else:
                log.warning("Left out %s: DVC can't see files change in a linked folder.", path)
    return sorted(files)


def is_loop(link: Path) -> bool:
    """Say whether a link leads to a folder that holds it."""
    above = Path(os.path.normpath(link.absolute())).parents
    return link.is_symlink() and any(one.resolve().is_relative_to(link.resolve()) for one in above)


def group_slides(files: Iterable[Path]) -> dict[Path, list[Path]]:
    """Return the slides among files, each with its companion files."""
    paths = [path for path in files if path.suffix.lower() in SLIDE_SUFFIXES]
    slides = {path: _indexed_files(path) for path in paths}
    dicom = [path for path in paths if path.suffix.lower() in DICOM_SUFFIXES]
    slides |= {first: others for first, *others in _dicom_series(dicom)}
    companions = {file for others in slides.values() for file in others}
    return {path: others for path, others in slides.items() if path not in companions}


def slide_digest(path: Path) -> str:
    """Return a hash of the slide's content, companion files included."""
    path = main_file(path)
    try:
        files = [path, *_indexed_files(path)]
        if path.suffix.lower() in DICOM_SUFFIXES:
            files = next(each for each in _dicom_series(_dicom_files(path.parent)) if path in each)
        digests = [file_digest(file) for file in files]
    except OSError as error:
        raise unreadable(path, error) from error
    return digests[0] if len(digests) == 1 else digest(digests)


def sampled_digest(path: Path) -> str:
    """Return a hash that knows a file again under another name, from at most 1 MiB of it."""
    path = main_file(path)
    size = path.stat().st_size
    sample = hashlib.sha256(b"%d " % size)
    with path.open("rb") as file:
        for start in range(0, size, max(-(-size // _SAMPLES), _SAMPLE_BYTES)):
            file.seek(start)
            sample.update(file.read(_SAMPLE_BYTES))
    return sample.hexdigest()


def main_file(path: Path) -> Path:
    """Return the file to open: the path itself, or the first of a folder's one DICOM series."""
    if path.is_file():
        return path
    if not path.is_dir():
        raise SlideError(f"{path} does not exist. Check the path.")
    series = _dicom_series(_dicom_files(path))
    if len(series) != 1:
        raise SlideError(f"{path} is a folder, but not of one DICOM slide. Name a file in it.")
    return series[0][0]


def _dicom_files(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if path.suffix.lower() in DICOM_SUFFIXES)


def _dicom_series(paths: list[Path]) -> list[list[Path]]:
    """Group files by folder and series; those of a folder that don't open make one group."""
    series: dict[tuple[Path, str | None], list[Path]] = {}
    for path in paths:
        try:
            with OpenSlide(path) as slide:
                uid = slide.properties.get("dicom.SeriesInstanceUID")
        except OpenSlideError:
            uid = None
        series.setdefault((path.parent, uid), []).append(path)
    return list(series.values())


def _indexed_files(path: Path) -> list[Path]:
    """Return the files that an MRXS, VMS or VMU file points to."""
    if path.suffix.lower() not in INDEX_SUFFIXES or not path.is_file():
        return []
    if path.suffix.lower() == ".mrxs":
        return list_files(folder) if (folder := path.with_suffix("")).is_dir() else []
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    names = {line.partition("=")[2].strip() for line in lines}
    return sorted(file for file in path.parent.iterdir() if file.name in names)
