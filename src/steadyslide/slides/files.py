"""Which files are slides, and which belong together."""

from pathlib import Path

from steadyslide.errors import SlideError
from steadyslide.files import file_digest

SUFFIXES = {".svs", ".ndpi", ".tif", ".tiff", ".png", ".jpg", ".jpeg", ".bmp", ".mrxs", ".dcm"}


def find_slides(folder: Path) -> list[Path]:
    return sorted(
        path
        for path in folder.rglob("*")
        if path.suffix.lower() in SUFFIXES
        and not any(part.startswith(".") for part in path.relative_to(folder).parts)
    )


def slide_digest(path: Path) -> str:
    if not path.is_file():
        raise SlideError(f"{path} does not exist. Check the path.")
    return file_digest(path)
