"""Which files are slides, and which belong together."""

import hashlib
import logging
import os
from collections import deque
from collections.abc import Iterable
from pathlib import Path

from steadyslide.core.errors import SlideError
from steadyslide.core.files import digest, file_digest
from steadyslide.io.results.folders import STATE_FOLDER, SUMMARY
from steadyslide.io.slides.backends import dicom
from steadyslide.io.slides.backends.base import unreadable
from steadyslide.io.slides.formats import BY_SUFFIX, UNSUPPORTED_SUFFIXES
from steadyslide.io.slides.scenes import split_scene

log = logging.getLogger(__name__)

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
    slides, companions = {}, set[Path]()
    for path in files:
        suffix = path.suffix.lower()
        is_known = suffix in BY_SUFFIX or suffix in UNSUPPORTED_SUFFIXES
        if path not in companions and (is_known or dicom.is_dicom(path)):
            slides[path] = [file for file in files_of(path) if file != path]
            companions.update(slides[path])
    return {path: others for path, others in slides.items() if path not in companions}


def slide_digest(path: Path) -> str:
    """Return a hash of the slide's content, companion files included."""
    try:
        digests = [file_digest(file) for file in files_of(main_file(path))]
    except OSError as error:
        raise unreadable(path, error) from error
    return _of_scene(path, digests[0] if len(digests) == 1 else digest(digests))


def sampled_digest(path: Path) -> str:
    """Return a hash that knows a file again under another name, from at most 1 MiB of it."""
    main = main_file(path)
    size = main.stat().st_size
    sample = hashlib.sha256(b"%d " % size)
    with main.open("rb") as file:
        for start in range(0, size, max(-(-size // _SAMPLES), _SAMPLE_BYTES)):
            file.seek(start)
            sample.update(file.read(_SAMPLE_BYTES))
    return _of_scene(path, sample.hexdigest())


def _of_scene(path: Path, content: str) -> str:
    _, scene = split_scene(path)
    return content if scene is None else digest(content, scene)


def main_file(path: Path) -> Path:
    """Return the file to open: a scene's, or the first of a folder's one DICOM series."""
    path, _ = split_scene(path)
    if path.is_file():
        return path
    if not path.is_dir():
        raise SlideError(f"{path} does not exist. Check the path.")
    series = dicom.series_in(path)
    if len(series) != 1:
        raise SlideError(f"{path} is a folder, but not of one DICOM slide. Name a file in it.")
    return series[0][0]


def files_of(path: Path) -> list[Path]:
    known = dicom.FORMAT if dicom.is_dicom(path) else BY_SUFFIX.get(path.suffix.lower())
    return known.files(path) if known and path.is_file() else [path]
