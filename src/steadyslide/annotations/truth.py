"""An annotation as what it says of each pixel: a target class, something else, or nothing."""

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
from steadyslide.annotations.objects import Numbers
from steadyslide.annotations.painting import Painter
from steadyslide.annotations.reading import MASK, annotation_format, read_annotation
from steadyslide.annotations.shapes import Shape
from steadyslide.errors import AnnotationError, name_some
from steadyslide.geometry import Box, Grid, Mask, Pixels
from steadyslide.settings.labels import (
    ANY_OTHER_NAME,
    MAX_CLASSES,
    LabelSettings,
    Meaning,
    name_key,
)
from steadyslide.slides.slide import Slide

OTHER = 0
TARGET = 1  # further target classes follow it
UNLABELLED = 255

_MARKED_IN_BINARY = {"1", "255", "#ffffff"}

Window = Callable[[Grid, Box], Pixels]


@dataclass(frozen=True)
class Truth:
    _slide: Box
    _window: Window
    objects: Callable[[Grid, Box], Numbers]  # each target outline, or mask value, has a number
    unknown_names: list[str] = field(default_factory=list)  # read as UNLABELLED
    outside: list[str] = field(default_factory=list)  # outlines that miss the slide

    def window(self, grid: Grid, box: Box) -> Pixels:
        """Return OTHER, a target class or UNLABELLED for each pixel, by where its centre falls."""
        codes = self._window(grid, box)
        x = (np.arange(box.x, box.right) + 0.5) * grid.scale_x
        y = (np.arange(box.y, box.bottom) + 0.5) * grid.scale_y
        codes[:, (x < 0) | (x >= self._slide.width)] = UNLABELLED
        codes[(y < 0) | (y >= self._slide.height)] = UNLABELLED
        return codes


def is_target(codes: Pixels) -> Mask:
    return (codes >= TARGET) & (codes <= MAX_CLASSES)


def load_truth(path: Path, slide: Slide, labels: LabelSettings) -> Truth:
    if annotation_format(path) == MASK:
        return _mask_truth(RasterMask(path), slide, labels.meanings())
    return _drawn_truth(path, slide, labels.meanings())


def load_region(path: Path, slide: Slide) -> Truth:
    """Return every outline, or every mask value but 0, as TARGET."""
    if annotation_format(path) == MASK:
        mask = RasterMask(path)
        codes = [OTHER if value == mask.background else TARGET for value in mask.counts]
        if TARGET not in codes:
            raise AnnotationError(f"{path} marks nothing. Give the region a value other than 0.")
        return _coded_mask(mask, slide, codes, [])
    annotation = read_annotation(path, slide)
    outlines = [shape for shape in annotation.shapes if shape.is_outline]
    if not outlines:
        raise AnnotationError(f"{path} holds no drawn outline. Draw the region as a closed one.")
    truth = outline_truth([(outline, TARGET) for outline in outlines], slide)
    require_inside(path, slide, truth.outside)
    skip_detections(path, annotation.shapes)
    return truth


def label_code(label: str, labels: LabelSettings) -> int | None:
    """Return the code of a whole image's label; None if params don't know it."""
    meaning = _look_up([label, ANY_OTHER_NAME], labels.meanings())
    return None if meaning is None else _code(meaning)


def meaning_of(shape: Shape, meanings: Mapping[str, Meaning]) -> Meaning | None:
    names = shape.name, *shape.aliases, shape.colour, shape.name and ANY_OTHER_NAME
    return _look_up(names, meanings)


def untitled_meaning(path: Path, meanings: Mapping[str, Meaning]) -> Meaning:
    """Return what a shape without a class or a mapped colour is: the target, if there is one."""
    if TARGET + 1 in meanings.values():
        raise AnnotationError(
            f"{path} has shapes without a class, and there are several targets. "
            "Classify them, or list their colour under labels in params.yaml."
        )
    return TARGET


def _code(meaning: Meaning | None) -> int:
    return meaning if isinstance(meaning, int) else OTHER if meaning == "other" else UNLABELLED


def _look_up(names: Iterable[str | None], meanings: Mapping[str, Meaning]) -> Meaning | None:
    return next(filter(None, (meanings.get(name_key(name)) for name in names if name)), None)


def _drawn_truth(path: Path, slide: Slide, meanings: Mapping[str, Meaning]) -> Truth:
    annotation = read_annotation(path, slide)
    outlines: list[tuple[Shape, Meaning | None]] = []
    untitled, unused = [], [entry.shape for entry in annotation.skipped]
    for shape in annotation.shapes:
        meaning = meaning_of(shape, meanings)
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
    outlines += [(shape, untitled_meaning(path, meanings)) for shape in untitled]
    skip_detections(path, annotation.shapes)
    return outline_truth(outlines, slide)


def outline_truth(outlines: Sequence[tuple[Shape, Meaning | None]], slide: Slide) -> Truth:
    def painter(code_of: Callable[[int, Meaning | None], int | None]) -> Painter:
        codes = [code_of(number, meaning) for number, (_, meaning) in enumerate(outlines, 1)]
        chosen = [
            (s.geometry, c) for (s, _), c in zip(outlines, codes, strict=True) if c is not None
        ]
        return Painter([geometry for geometry, _ in chosen], [code for _, code in chosen])

    classes = painter(lambda _, meaning: None if _code(meaning) == UNLABELLED else _code(meaning))
    doubts = painter(lambda _, meaning: UNLABELLED if meaning in ("unlabelled", None) else None)
    is_partial = any(meaning == "reviewed" for _, meaning in outlines)
    reviewed = painter(lambda _, meaning: OTHER if meaning == "reviewed" else None)
    numbered = cache(lambda: painter(lambda n, meaning: n if isinstance(meaning, int) else None))

    def window(grid: Grid, box: Box) -> Pixels:
        codes = np.full((box.height, box.width), OTHER, np.uint8)
        classes.paint(codes, grid, box)
        doubts.paint(codes, grid, box)
        if is_partial:
            unseen = np.full_like(codes, UNLABELLED)
            reviewed.paint(unseen, grid, box)
            np.maximum(codes, unseen, out=codes)
        return codes

    def objects(grid: Grid, box: Box) -> Numbers:
        numbers = np.zeros((box.height, box.width), np.int32)
        numbered().paint(numbers, grid, box)
        return numbers * is_target(window(grid, box))

    return Truth(
        slide.box,
        window,
        objects,
        unknown_names=sorted({str(shape.name) for shape, meaning in outlines if meaning is None}),
        outside=outlines_outside([shape for shape, _ in outlines], slide),
    )


def _mask_truth(mask: RasterMask, slide: Slide, meanings: Mapping[str, Meaning]) -> Truth:
    if mask.is_result and set(mask.counts) <= {0, 255}:
        # Its values keep their meaning among masks that are coded otherwise.
        meanings = {"0": "other", "255": TARGET}
    found = {value: _look_up(mask.names(value), meanings) for value in mask.counts}
    unmarked: Meaning = "unlabelled" if "reviewed" in found.values() else "other"
    marked = meanings.get(ANY_OTHER_NAME, TARGET if _is_plain_binary(mask, meanings) else None)
    found = {
        value: meaning or (unmarked if value == mask.background else marked)
        for value, meaning in found.items()
    }
    read_as: dict[Meaning | None, Meaning] = {"reviewed": "other", "ignore": unmarked}
    codes = [_code(read_as.get(meaning, meaning)) for meaning in found.values()]
    unknown = [mask.names(value)[-1] for value, meaning in found.items() if meaning is None]
    return _coded_mask(mask, slide, codes, unknown)


def _coded_mask(mask: RasterMask, slide: Slide, codes: list[int], unknown: list[str]) -> Truth:
    scale, table = mask.scale_on(slide), np.array(codes, np.uint8)
    numbers = np.arange(1, len(table) + 1, dtype=np.int32) * is_target(table)
    windows = partial(mask.window, scale, table), partial(mask.window, scale, numbers)
    return Truth(slide.box, *windows, unknown_names=unknown)


def _is_plain_binary(mask: RasterMask, meanings: Mapping[str, Meaning]) -> bool:
    """Whether 1 or white can only be the target: it is alone, and nothing else could be meant."""
    marked = [mask.names(value) for value in mask.counts if value != mask.background]
    targets = {name: meaning for name, meaning in meanings.items() if isinstance(meaning, int)}
    return (
        len(marked) == 1
        and not _MARKED_IN_BINARY.isdisjoint(marked[0])
        and set(targets.values()) == {TARGET}
        and not any(name.isdecimal() or name.startswith("#") for name in targets)
    )
