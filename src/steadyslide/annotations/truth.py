"""An annotation as what it says of each pixel: a target class, something else, or nothing."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import shapely

from steadyslide.annotations import geojson
from steadyslide.annotations.detections import (
    NO_REGIONS,
    accept_detections,
    count_detections,
    skip_detections,
)
from steadyslide.annotations.faults import (
    outlines_outside,
    require_inside,
    warn_skipped,
    warn_unclassified,
)
from steadyslide.annotations.masks import RasterMask
from steadyslide.annotations.meanings import Mark, Meanings, look_up, sole_target, to_marks
from steadyslide.annotations.objects import Numbers
from steadyslide.annotations.painting import Painter
from steadyslide.annotations.reading import MASK, annotation_format, read_annotation
from steadyslide.errors import AnnotationError, name_some
from steadyslide.geometry import Box, Grid, Mask, Pixels
from steadyslide.settings.labels import ANY_OTHER_NAME, MAX_CLASSES, LabelSettings, Meaning
from steadyslide.slides.slide import Slide

OTHER = 0
TARGET = 1  # further target classes follow it
UNMARKED = 252  # in no outline; it becomes OTHER or, where labels are sparse, UNLABELLED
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
    has_target: bool = True
    is_sparse: bool = False

    def window(self, grid: Grid, box: Box) -> Pixels:
        """Return OTHER, a target class or UNLABELLED for each pixel, by where its centre falls."""
        codes = self.marks(grid, box)
        np.putmask(codes, codes == UNMARKED, UNLABELLED if self.is_sparse else OTHER)
        return codes

    def marks(self, grid: Grid, box: Box) -> Pixels:
        codes = self._window(grid, box)
        x = (np.arange(box.x, box.right) + 0.5) * grid.scale_x
        y = (np.arange(box.y, box.bottom) + 0.5) * grid.scale_y
        codes[:, (x < 0) | (x >= self._slide.width)] = UNLABELLED
        codes[(y < 0) | (y >= self._slide.height)] = UNLABELLED
        return codes


def is_target(codes: Pixels) -> Mask:
    return (codes >= TARGET) & (codes <= MAX_CLASSES)


def load_truth(path: Path, slide: Slide, labels: LabelSettings, objects: bool = False) -> Truth:
    """Detections count only where the target is `objects`."""
    if annotation_format(path) == MASK:
        return _mask_truth(RasterMask(path), slide, labels)
    return _drawn_truth(path, slide, labels, objects)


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
    truth = outline_truth([Mark(outline, TARGET) for outline in outlines], slide)
    require_inside(path, slide, truth.outside)
    warn_skipped(path, count_detections(annotation.shapes, NO_REGIONS))
    return truth


def label_code(label: str, labels: LabelSettings) -> int | None:
    """Return the code of a whole image's label; None if params don't know it."""
    meaning = look_up([label, ANY_OTHER_NAME], labels.meanings())
    return None if meaning is None else _code(meaning)


def _code(meaning: object) -> int:
    return meaning if isinstance(meaning, int) else OTHER if meaning == "other" else UNLABELLED


def _drawn_truth(path: Path, slide: Slide, labels: LabelSettings, objects: bool) -> Truth:
    annotation, meanings = read_annotation(path, slide), labels.meanings()
    marks = to_marks(path, annotation.shapes, meanings, slide)
    if objects:
        marks = accept_detections(path, marks, meanings)
    else:
        skip_detections(path, marks, labels)
    outlines = [mark for mark in marks if mark.shape.is_outline]
    unused = [entry.shape for entry in annotation.skipped]
    unused += [shape.reference for shape, _ in marks if not shape.is_outline]
    if unused and not _has_work(outlines):
        raise AnnotationError(
            f"{path} holds no drawn outline of a class, or none in its unclassified box: only "
            f"points, lines or detections ({name_some(unused)}). Draw closed outlines and "
            "classify them, or delete these if it has no target."
        )
    untitled = [mark.shape for mark in outlines if mark.is_unclassified]
    # A file of nothing but untitled outlines in one colour is how most viewers are used.
    is_usual = len(untitled) == len(outlines) and len({shape.colour for shape in untitled}) == 1
    if annotation.format == geojson.FORMAT or not is_usual:
        warn_unclassified(path, untitled)
    outlines = [sole_target(path, m, meanings) if m.is_unclassified else m for m in outlines]
    return outline_truth(outlines, slide, labels.sparse)


def _has_work(outlines: Sequence[Mark]) -> bool:
    """A box that holds only detections or points may have been meant as the target."""
    boxes = shapely.STRtree([shape.geometry for shape, meaning in outlines if meaning == "box"])
    drawn = (shape.geometry for shape, meaning in outlines if meaning != "box")
    return any(not len(boxes) or len(boxes.query(one, "intersects")) for one in drawn)


def outline_truth(outlines: Sequence[Mark], slide: Slide, sparse: bool = False) -> Truth:
    def painter(code_of: Callable[[int, Mark], int | None]) -> Painter:
        codes = [(m.shape.geometry, code_of(n, m)) for n, m in enumerate(outlines, 1)]
        chosen = [(geometry, code) for geometry, code in codes if code is not None]
        return Painter([geometry for geometry, _ in chosen], [code for _, code in chosen])

    classes = painter(lambda _, m: None if _code(m.meaning) == UNLABELLED else _code(m.meaning))
    doubts = painter(lambda _, m: UNLABELLED if m.meaning in ("unlabelled", None) else None)
    is_partial = any(mark.is_reviewed for mark in outlines)
    reviewed = painter(lambda _, mark: OTHER if mark.is_reviewed else None)
    numbered = cache(lambda: painter(lambda number, mark: number if mark.is_target else None))

    def window(grid: Grid, box: Box) -> Pixels:
        codes = np.full((box.height, box.width), UNMARKED, np.uint8)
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
        has_target=any(mark.is_target for mark in outlines),
        # A box around a few examples doesn't say that they are all; the class `reviewed` does.
        is_sparse=sparse and not any(meaning == "reviewed" for _, meaning in outlines),
    )


def _mask_truth(mask: RasterMask, slide: Slide, labels: LabelSettings) -> Truth:
    meanings = labels.meanings()
    if mask.is_result and set(mask.counts) <= {0, 255}:
        # Its values keep their meaning among masks that are coded otherwise.
        meanings = {"0": "other", "255": TARGET}
    marked = meanings.get(ANY_OTHER_NAME, TARGET if _is_plain_binary(mask, meanings) else None)
    found: dict[int, Meaning | None] = {
        value: look_up(mask.names(value), meanings)
        or ("ignore" if value == mask.background else marked)
        for value in mask.counts
    }
    is_partial = "reviewed" in found.values()
    read_as: dict[object, int] = {
        "reviewed": UNMARKED,
        "ignore": UNLABELLED if is_partial else UNMARKED,
    }
    codes = [read_as.get(meaning, _code(meaning)) for meaning in found.values()]
    unknown = [mask.names(value)[-1] for value, meaning in found.items() if meaning is None]
    truth = _coded_mask(mask, slide, codes, unknown)
    return replace(truth, is_sparse=labels.sparse and not is_partial)


def _coded_mask(mask: RasterMask, slide: Slide, codes: list[int], unknown: list[str]) -> Truth:
    scale, table = mask.scale_on(slide), np.array(codes, np.uint8)
    numbers = np.arange(1, len(table) + 1, dtype=np.int32) * is_target(table)
    windows = partial(mask.window, scale, table), partial(mask.window, scale, numbers)
    return Truth(slide.box, *windows, unknown_names=unknown, has_target=bool(numbers.any()))


def _is_plain_binary(mask: RasterMask, meanings: Meanings) -> bool:
    """Whether 1 or white can only be the target: it is alone, and nothing else could be meant."""
    marked = [mask.names(value) for value in mask.counts if value != mask.background]
    targets = {name: meaning for name, meaning in meanings.items() if isinstance(meaning, int)}
    return (
        len(marked) == 1
        and not _MARKED_IN_BINARY.isdisjoint(marked[0])
        and set(targets.values()) == {TARGET}
        and not any(name.isdecimal() or name.startswith("#") for name in targets)
    )
