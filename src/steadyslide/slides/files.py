"""Which files are slides, and which belong together."""

from pathlib import Path

from openslide import OpenSlide, OpenSlideError

from steadyslide.batch.folders import STATE_FOLDER, SUMMARY
from steadyslide.errors import SlideError
from steadyslide.files import digest, file_digest
from steadyslide.slides.backends.base import unreadable

DICOM_SUFFIXES = {".dcm", ".dicom"}
# Files that only point to the pixels.
INDEX_SUFFIXES = {".mrxs", ".vms", ".vmu"}
SLIDE_SUFFIXES = {
    *(".svs", ".ndpi", ".scn", ".bif", ".svslide", ".czi", ".avs", ".qptiff"),
    *(".tif", ".tiff", ".btf", ".tf2", ".tf8", ".png", ".jpg", ".jpeg", ".bmp"),
    *DICOM_SUFFIXES,
    *INDEX_SUFFIXES,
}


def find_slides(folder: Path) -> list[Path]:
    """Return the slides below a folder, sorted, without hidden files, companions and results."""
    outs = {state.parent for state in folder.rglob(STATE_FOLDER)}
    results = {summary.parent for out in outs for summary in out.glob(f"*/{SUMMARY}")}
    paths = sorted(
        path
        for path in _visible_files(folder)
        if path.suffix.lower() in SLIDE_SUFFIXES and path.parent not in results
    )
    dicom = [path for path in paths if path.suffix.lower() in DICOM_SUFFIXES]
    companions = {file for files in _dicom_series(dicom) for file in files[1:]}
    for path in paths:
        companions.update(_indexed_files(path))
    return [path for path in paths if path not in companions]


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


def _visible_files(folder: Path) -> list[Path]:
    return [
        path
        for path in folder.rglob("*")
        if not any(part.startswith(".") for part in path.relative_to(folder).parts)
        and not path.is_dir()
    ]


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
        return sorted(_visible_files(path.with_suffix("")))
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    names = {line.partition("=")[2].strip() for line in lines}
    return sorted(file for file in path.parent.iterdir() if file.name in names)
