"""MRXS, VMS and VMU: a file that only points to those that hold the pixels."""

from contextlib import ExitStack
from pathlib import Path

from steadyslide.io.slides.backends import openslide
from steadyslide.io.slides.backends.base import SlideFormat, Source


def _open(path: Path, resources: ExitStack) -> Source:
    # By itself an .mrxs file is a JPEG preview, which must never pass for the slide.
    if not openslide.FORMAT.recognises(path):
        raise ValueError("its companion files are missing")
    return openslide.open_with_openslide(path, resources)


def _files(path: Path) -> list[Path]:
    if path.suffix.lower() == ".mrxs":
        return [path, *sorted(filter(Path.is_file, path.with_suffix("").rglob("[!.]*")))]
    lines = path.read_text(encoding="utf-8", errors="replace").splitlines()
    names = {line.partition("=")[2].strip() for line in lines}
    return [path, *sorted(file for file in path.parent.iterdir() if file.name in names)]


FORMAT: SlideFormat = SlideFormat(
    "MIRAX, Hamamatsu VMS and VMU",
    (".mrxs", ".vms", ".vmu"),
    lambda path: path.suffix.lower() in FORMAT.suffixes,
    _open,
    _files,
)
