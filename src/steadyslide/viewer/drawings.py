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
    foreign: list[Path]  # files under its names that aren't the viewer's to change


def load_drawing(slide: Slide) -> Drawing:
    found, foreign = None, []
    for path in filter(os.path.lexists, [*_spare(slide.path), *_beside(slide.path)]):
        if not path.exists() or (strokes := read_drawing(path, slide)) is None:
            foreign.append(path)
        else:
            found = found or (path, strokes)
    return Drawing(*found or (None, []), foreign)


def edit_drawing(slide: Slide, edit: Edit) -> Drawing:
    """Edits start from the file, under a lock, so no tab or other viewer undoes another's work."""
    spare, beside = _spare(slide.path), _beside(slide.path)
    is_spare = any(map(os.path.lexists, spare)) or not os.access(slide.path.parent, os.W_OK)
    paths = spare if is_spare else beside
    paths[0].parent.mkdir(exist_ok=True)
    with FileLock(paths[0].with_name(_LOCK)):
        path, strokes, foreign = before = load_drawing(slide)
        if (strokes := edit.apply(strokes)) == before.strokes:
            return before
        if path not in paths:
            path = next((free for free in paths if free not in foreign), None)
        if path is None:
            raise OutputError(f"{paths[-1]} and all names before it are taken. Move those files.")
        write_drawing(path, strokes, slide)
    return Drawing(path, strokes, foreign)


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
