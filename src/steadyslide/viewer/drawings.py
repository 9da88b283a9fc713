"""Where each slide's strokes are kept, and how they change."""

import os
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import Literal, NamedTuple

from filelock import FileLock
from pydantic import BaseModel

from steadyslide.core.errors import OutputError
from steadyslide.core.files import digest
from steadyslide.io.annotations.drawing import (
    DRAWING_NAME,
    ClassName,
    Stroke,
    drawing_path,
    read_drawing,
    write_drawing,
)
from steadyslide.io.slides.slide import Slide

_SPARE_FOLDER = "steadyslide-strokes"  # in the home folder, for slides that are read-only
_LOCK = ".strokes.lock"
_MAX_FILES = 20


# An edit may be sent twice, if its first answer was lost, and then changes nothing more.
class Draw(BaseModel):
    action: Literal["draw"]
    stroke: Stroke

    def apply(self, strokes: list[Stroke]) -> list[Stroke]:
        if any(stroke.id == self.stroke.id for stroke in strokes):
            return strokes
        return [*(stroke for stroke in strokes if not stroke.undone), self.stroke]


class Undo(BaseModel):
    action: Literal["undo", "redo"]
    id: str

    def apply(self, strokes: list[Stroke]) -> list[Stroke]:
        change = {"undone": self.action == "undo"}
        return [one.model_copy(update=change) if one.id == self.id else one for one in strokes]


class Rename(BaseModel):
    action: Literal["rename"]
    old: ClassName
    new: ClassName

    def apply(self, strokes: list[Stroke]) -> list[Stroke]:
        change = {"name": self.new}
        return [one.model_copy(update=change) if one.name == self.old else one for one in strokes]


Edit = Draw | Undo | Rename


class Drawing(NamedTuple):
    path: Path | None  # None until the first stroke
    strokes: list[Stroke]
    others: list[Path]  # files under its names that the viewer leaves alone


def load_drawing(slide: Slide) -> Drawing:
    """Its file is the last of the slide's that the viewer wrote, and nobody has changed."""
    files = list(filter(os.path.lexists, [*_beside(slide.path), *_spare(slide.path)]))
    for path in reversed(files):
        if path.is_file() and (strokes := read_drawing(path, slide)) is not None:
            return Drawing(path, strokes, [other for other in files if other != path])
    return Drawing(None, [], files)


def edit_drawing(slide: Slide, edit: Edit) -> Drawing:
    """Edits start from the file, under a lock, so no tab or other viewer undoes another's work."""
    spare, beside = _spare(slide.path), _beside(slide.path)
    is_spare = any(map(os.path.lexists, spare)) or not os.access(slide.path.parent, os.W_OK)
    paths = spare if is_spare else beside
    paths[0].parent.mkdir(exist_ok=True)
    with FileLock(paths[0].with_name(_LOCK), mode=0o666):  # a colleague may draw here too
        before = load_drawing(slide)
        if (strokes := edit.apply(before.strokes)) == before.strokes:
            return before
        write_drawing(before.path if before.path in paths else _next(paths), strokes, slide)
        return load_drawing(slide)


def _next(paths: list[Path]) -> Path:
    taken = max((n for n, path in enumerate(paths, 1) if os.path.lexists(path)), default=0)
    if taken == len(paths):
        raise OutputError(f"{paths[-1]} is the last name for strokes, and is taken. Move it.")
    return paths[taken]


def with_drawings(slides: Iterable[Path]) -> set[Path]:
    """Return the slides that may have strokes, without opening any."""

    @cache
    def drawn_in(folder: Path) -> set[str]:
        with suppress(OSError):
            return {name[1] for p in folder.iterdir() if (name := DRAWING_NAME.fullmatch(p.name))}
        return set()

    spares = drawn_in(Path.home() / _SPARE_FOLDER)
    return {
        slide
        for slide in slides
        if slide.name in drawn_in(slide.parent) or (spares and _spare_name(slide) in spares)
    }


def _beside(slide: Path) -> list[Path]:
    return _paths(slide.parent, slide.name)


def _spare(slide: Path) -> list[Path]:
    return _paths(Path.home() / _SPARE_FOLDER, _spare_name(slide))


def _spare_name(slide: Path) -> str:
    return f"{slide.name}-{digest(slide.resolve())[:8]}"


def _paths(folder: Path, name: str) -> list[Path]:
    return [drawing_path(folder, name, number) for number in range(1, _MAX_FILES + 1)]
