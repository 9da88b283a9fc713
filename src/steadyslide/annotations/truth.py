"""An annotation as what it says of each pixel: the target, something else, or nothing."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache, partial
from pathlib import Path

import numpy as np

from steadyslide.annotations import geojson
from steadyslide.annotations.faults import (
    outlines_outside,
    require_inside,
    skip_detections,
    warn_unclassified,
)
from steadyslide.annotations.masks import RasterMask
from steadyslide.annotations.painting import Painter
from steadyslide.annotations.reading import MASK, annotation_format, read_annotation
from steadyslide.annotations.shapes import Shape
from steadyslide.errors import AnnotationError, name_some
from steadyslide.geometry import Box, Grid, Pixels
from steadyslide.settings.labels import ANY_OTHER_NAME, LabelSettings, Meaning, name_key
from steadyslide.slides.slide import Slide

OTHER = 0
TARGET = 1
UNLABELLED = 255

_CODES: dict[Meaning | None, int] = {"target": TARGET, "other": OTHER}
_MARKED_IN_BINARY = {"1", "255", "#ffffff"}

Window = Callable[[Grid, Box], Pixels]


@dataclass(frozen=True)
class Truth:
    _slide: Box
    _window: Window
    unknown_names: list[str] = field(default_factory=list)  # read as UNLABELLED
    outside: list[str] = field(default_factory=list)  # outlines that miss the slide

    def window(self, grid: Grid, box: Box) -> Pixels:
        """Return OTHER, TARGET or UNLABELLED for each pixel, by where its centre falls."""
        codes = self._window(grid, box)
        x = (np.arange(box.x, box.right) + 0.5) * grid.scale_x
        y = (np.arange(box.y, box.bottom) + 0.5) * grid.scale_y
        codes[:, (x < 0) | (x >= self._slide.width)] = UNLABELLED
        codes[(y < 0) | (y >= self._slide.height)] = UNLABELLED
        return codes


def load_truth(path: Path, slide: Slide, labels: LabelSettings) -> Truth:
    if annotation_format(path) == MASK:
        return _mask_truth(RasterMask(path), slide, labels.meanings())
    return _outline_truth(path, slide, labels.meanings())


def load_region(path: Path, slide: Slide) -> Truth:
    """Return every outline, or every mask value but 0, as TARGET."""
    if annotation_format(path) == MASK:
        mask = RasterMask(path)
        codes = {value: OTHER if value == mask.background else TARGET for value in mask.counts}
        if TARGET not in codes.values():
            raise AnnotationError(f"{path} marks nothing. Give the region a value other than 0.")
        return Truth(slide.box, partial(mask.window, mask.scale_on(slide), codes))
    annotation = read_annotation(path, slide)
    outlines = [shape for shape in annotation.shapes if shape.is_outline]
    if not outlines:
        raise AnnotationError(f"{path} holds no drawn outline. Draw the region as a closed one.")
    require_inside(path, slide, outlines_outside(outlines, slide))
    window = _outline_window([(outline, "target") for outline in outlines])
    skip_detections(path, annotation.shapes)
    return Truth(slide.box, window)


def label_code(label: str, labels: LabelSettings) -> int | None:
    """Return the code of a whole image's label; None if params don't know it."""
    meaning = _look_up([label, ANY_OTHER_NAME], labels.meanings())
    return None if meaning is None else _CODES.get(meaning, UNLABELLED)


def _look_up(names: Iterable[str | None], meanings: Mapping[str, Meaning]) -> Meaning | None:
    return next(filter(None, (meanings.get(name_key(name)) for name in names if name)), None)


def _outline_truth(path: Path, slide: Slide, meanings: Mapping[str, Meaning]) -> Truth:
    annotation = read_annotation(path, slide)
    look_up = cache(lambda *names: _look_up(names, meanings))
    outlines: list[tuple[Shape, Meaning | None]] = []
    untitled, unused = [], [entry.shape for entry in annotation.skipped]
    for shape in annotation.shapes:
        meaning = look_up(shape.name, *shape.aliases, shape.colour, shape.name and ANY_OTHER_NAME)
        if meaning == "ignore":
            continue
        if not shape.is_outline:
            unused.append(shape.reference)
        elif meaning is None and not shape.name:
            untitled.append(shape)
        else:
            outlines.append((shape, meaning))
    if unused and not (outlines or untitled):
        raise AnnotationError(
            f"{path} holds no drawn outline, only points, lines or detections "
            f"({name_some(unused)}). Draw closed outlines, or delete these if it has no target."
        )
    # A file of nothing but untitled outlines in one colour is how most viewers are used.
    if outlines or annotation.format == geojson.FORMAT or len({s.colour for s in untitled}) > 1:
        warn_unclassified(path, untitled)
    outlines += [(shape, "target") for shape in untitled]
    skip_detections(path, annotation.shapes)
    return Truth(
        slide.box,
        _outline_window(outlines),
        unknown_names=sorted({str(shape.name) for shape, meaning in outlines if meaning is None}),
        outside=outlines_outside([shape for shape, _ in outlines], slide),
    )


def _outline_window(outlines: Sequence[tuple[Shape, Meaning | None]]) -> Window:
    def painter(codes: Mapping[Meaning | None, int]) -> Painter:
        chosen = [
            (shape.geometry, codes[meaning]) for shape, meaning in outlines if meaning in codes
        ]
        return Painter([geometry for geometry, _ in chosen], [code for _, code in chosen])

    classes, doubts = painter(_CODES), painter({"unlabelled": UNLABELLED, None: UNLABELLED})
    is_partial = any(meaning == "reviewed" for _, meaning in outlines)
    reviewed = painter({"reviewed": OTHER})

    def window(grid: Grid, box: Box) -> Pixels:
        codes = np.full((box.height, box.width), OTHER, np.uint8)
        classes.paint(codes, grid, box)
        doubts.paint(codes, grid, box)
        if is_partial:
            unseen = np.full_like(codes, UNLABELLED)
            reviewed.paint(unseen, grid, box)
            np.maximum(codes, unseen, out=codes)
        return codes

    return window


def _mask_truth(mask: RasterMask, slide: Slide, meanings: Mapping[str, Meaning]) -> Truth:
    scale = mask.scale_on(slide)
    if mask.is_result:  # Its values keep their meaning among masks that are coded otherwise.
        meanings = {"0": "other", "255": "target"}
    found = {value: _look_up(mask.names(value), meanings) for value in mask.counts}
    unmarked: Meaning = "unlabelled" if "reviewed" in found.values() else "other"
    marked = meanings.get(ANY_OTHER_NAME, "target" if _is_plain_binary(mask, meanings) else None)
    found = {
        value: meaning or (unmarked if value == mask.background else marked)
        for value, meaning in found.items()
    }
    table = _CODES | {"reviewed": OTHER, "ignore": _CODES.get(unmarked, UNLABELLED)}
    codes = {value: table.get(meaning, UNLABELLED) for value, meaning in found.items()}
    unknown = [mask.names(value)[-1] for value, meaning in found.items() if meaning is None]
    return Truth(slide.box, partial(mask.window, scale, codes), unknown_names=unknown)


def _is_plain_binary(mask: RasterMask, meanings: Mapping[str, Meaning]) -> bool:
    """Whether 1 or white can only be the target: it is alone, and no other value is the target."""
    marked = [mask.names(value) for value in mask.counts if value != mask.background]
    targets = [name for name, meaning in meanings.items() if meaning == "target"]
    return (
        len(marked) == 1
        and not _MARKED_IN_BINARY.isdisjoint(marked[0])
        and not any(name.isdecimal() or name.startswith("#") for name in targets)
    )
