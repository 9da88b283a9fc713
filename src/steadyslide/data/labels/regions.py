"""Labels from outlines, from a mask, or from the label of a whole image."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import cache, partial
from pathlib import Path

import numpy as np
import shapely

from steadyslide.core.errors import AnnotationError, name_some
from steadyslide.core.geometry import Box, Grid, Pixels
from steadyslide.core.rasterize import Rasterizer
from steadyslide.data.labels import detections
from steadyslide.data.labels.base import (
    OTHER,
    TARGET,
    UNLABELLED,
    UNMARKED,
    Instances,
    Labels,
    LabelSource,
    Window,
    code_of,
    is_target,
)
from steadyslide.data.labels.marks import Mark, classified, look_up, to_marks, warn_unclassified
from steadyslide.io.annotations import geojson
from steadyslide.io.annotations.faults import outlines_outside, require_inside
from steadyslide.io.annotations.masks import RasterMask
from steadyslide.io.annotations.reading import MASK, annotation_format, read_annotation
from steadyslide.io.slides.slide import Slide
from steadyslide.settings.labels import ANY_OTHER_NAME, LabelSettings, Meaning, name_key

DetectionRule = Callable[[Path, Sequence[Mark], LabelSettings], Sequence[Mark]]

_MARKED_IN_BINARY = {"1", "255", "#ffffff"}


def region_labels(source: LabelSource, rule: DetectionRule = detections.skip) -> Labels:
    if not (path := source.annotation_alone()):
        return _uniform(source)
    marked = _read(path, source.slide, source.settings, rule)
    return marked.recoded({UNMARKED: UNLABELLED if marked.is_sparse else OTHER})


def object_labels(source: LabelSource) -> Labels:
    return region_labels(source, detections.accept)


def image_labels(source: LabelSource) -> Labels:
    """Beside a label, an annotation says where to look; without one, it gives the classes."""
    if not (source.annotation and source.label):
        return region_labels(source)
    whole, settings = _uniform(source), source.settings
    if whole.unknown_names or whole.image_class is None:
        return whole
    # Read as one target, whatever may bear the label's class.
    names = [name for own, others in settings.targets.items() for name in (own, *others)]
    merged: dict[str, object] = {"classes": {}, "name": names[0], "target": names}
    if whole.image_class == OTHER:
        others = [name for name in settings.other if name_key(name) not in ("0", "#000000")]
        merged |= {"target": [*names, "other", *others], "other": []}
    marked = _read(source.annotation, source.slide, settings.model_copy(update=merged))
    shown = TARGET if marked.has_target else UNMARKED
    codes = dict.fromkeys(range(256), UNLABELLED) | {shown: whole.image_class}
    return replace(marked.recoded(codes), image_class=whole.image_class, is_sparse=False)


def region_of_interest(path: Path, slide: Slide) -> Labels:
    """Return every outline, or every mask value but 0, as TARGET."""
    if annotation_format(path) == MASK:
        mask = RasterMask(path)
        codes = [OTHER if value == mask.background else TARGET for value in mask.counts]
        if TARGET not in codes:
            raise AnnotationError(f"{path} marks nothing. Give the region a value other than 0.")
        return _coded_mask(mask, slide, codes)
    marks = [Mark(shape, TARGET) for shape in read_annotation(path, slide).shapes]
    if not (outlines := [mark for mark in marks if mark.shape.is_outline]):
        raise AnnotationError(f"{path} holds no drawn outline. Draw the region as a closed one.")
    region = from_outlines(outlines, slide)
    require_inside(path, slide, region.outside)
    detections.warn(path, marks)
    return region.recoded({UNMARKED: OTHER})


def _uniform(source: LabelSource) -> Labels:
    label, tissue = source.label, source.tissue
    meaning = look_up([label, label and ANY_OTHER_NAME], source.settings.meanings())

    def window(grid: Grid, box: Box) -> Pixels:
        codes = np.full((box.height, box.width), UNLABELLED, np.uint8)
        codes[box.clipped(grid.box).within(box)] = code_of(meaning)
        if tissue:
            codes[is_target(codes) & ~tissue.window(grid, box)] = OTHER
        return codes

    unknown = [label] if label and not meaning else []
    return Labels(window, image_class=code_of(meaning), unknown_names=unknown)


def _read(
    path: Path, slide: Slide, settings: LabelSettings, rule: DetectionRule = detections.skip
) -> Labels:
    if annotation_format(path) == MASK:
        return from_mask(RasterMask(path), slide, settings)
    annotation, meanings = read_annotation(path, slide), settings.meanings()
    marks = rule(path, to_marks(path, annotation.shapes, meanings, slide), settings)
    outlines = [mark for mark in marks if mark.shape.is_outline]
    unused = [entry.shape for entry in annotation.skipped]
    unused += [shape.reference for shape, _ in marks if not shape.is_outline]
    if unused and not _has_work(outlines):
        raise AnnotationError(
            f"{path} holds no drawn outline of a class, or none in its unclassified box: only "
            f"points, lines or detections ({name_some(unused)}). Draw closed outlines and "
            "classify them, or delete these if it has no target."
        )
    # A file of nothing but untitled outlines in one colour is how most viewers are used.
    is_usual = len({(mark.is_unclassified, mark.shape.colour) for mark in outlines}) == 1
    if annotation.format == geojson.FORMAT or not is_usual:
        warn_unclassified(path, outlines)
    is_sparse = settings.sparse or annotation.is_sparse
    return from_outlines(classified(path, outlines, meanings), slide, is_sparse)


def _has_work(outlines: Sequence[Mark]) -> bool:
    """A box that holds only detections or points may have been meant as the target."""
    boxes = shapely.STRtree([shape.geometry for shape, meaning in outlines if meaning == "box"])
    drawn = (shape.geometry for shape, meaning in outlines if meaning != "box")
    return any(not len(boxes) or len(boxes.query(one, "intersects")) for one in drawn)


def from_outlines(outlines: Sequence[Mark], slide: Slide, sparse: bool = False) -> Labels:
    """What lies in no outline is UNMARKED."""
    coded = [(shape.geometry, code_of(meaning)) for shape, meaning in outlines]
    classes = Rasterizer([(area, code) for area, code in coded if code != UNLABELLED])
    left_out = Rasterizer(
        [(s.geometry, UNLABELLED) for s, m in outlines if m in ("unlabelled", None)]
    )
    is_partial = any(mark.is_reviewed for mark in outlines)
    reviewed = Rasterizer([(mark.shape.geometry, OTHER) for mark in outlines if mark.is_reviewed])
    targets = [(m.shape.geometry, n) for n, m in enumerate(outlines, 1) if m.is_target]
    numbered = cache(lambda: Rasterizer(targets))

    def window(grid: Grid, box: Box) -> Pixels:
        codes = np.full((box.height, box.width), UNMARKED, np.uint8)
        classes.paint(codes, grid, box)
        left_out.paint(codes, grid, box)
        if is_partial:
            unseen = np.full_like(codes, UNLABELLED)
            reviewed.paint(unseen, grid, box)
            np.maximum(codes, unseen, out=codes)
        return codes

    def instances(grid: Grid, box: Box) -> Instances:
        numbers = np.zeros((box.height, box.width), np.int32)
        numbered().paint(numbers, grid, box)
        return numbers * is_target(window(grid, box))

    return Labels(
        partial(_on_slide, slide.box, window),
        instances,
        lambda grid, box: window(grid, box) < UNMARKED,
        has_target=bool(targets),
        # A box around a few examples doesn't say that they are all; the class `reviewed` does.
        is_sparse=sparse and not any(meaning == "reviewed" for _, meaning in outlines),
        unknown_names=sorted({str(shape.name) for shape, meaning in outlines if meaning is None}),
        outside=outlines_outside([shape for shape, _ in outlines], slide),
    )


def from_mask(mask: RasterMask, slide: Slide, settings: LabelSettings) -> Labels:
    """A background that is not listed is UNMARKED."""
    meanings = settings.meanings()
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
    unmarked = "reviewed" if is_partial else "ignore"
    codes = [UNMARKED if meaning == unmarked else code_of(meaning) for meaning in found.values()]
    unknown = [mask.names(value)[-1] for value, meaning in found.items() if meaning is None]
    is_sparse = settings.sparse and not is_partial
    return replace(_coded_mask(mask, slide, codes), is_sparse=is_sparse, unknown_names=unknown)


def _coded_mask(mask: RasterMask, slide: Slide, codes: list[int]) -> Labels:
    grid, table = mask.grid_on(slide), np.array(codes, np.uint8)
    numbers = np.arange(1, len(table) + 1, dtype=np.int32) * is_target(table)
    window = partial(_on_slide, slide.box, partial(mask.window, grid, table))
    is_drawn = (table < UNMARKED) & [value != mask.background for value in mask.counts]
    instances, outlined = (partial(mask.window, grid, each) for each in (numbers, is_drawn))
    return Labels(window, instances, outlined, has_target=bool(numbers.any()))


def _is_plain_binary(mask: RasterMask, meanings: dict[str, Meaning]) -> bool:
    """Whether 1 or white can only be the target: it is alone, and nothing else could be meant."""
    marked = [mask.names(value) for value in mask.counts if value != mask.background]
    targets = {name: meaning for name, meaning in meanings.items() if isinstance(meaning, int)}
    return (
        len(marked) == 1
        and not _MARKED_IN_BINARY.isdisjoint(marked[0])
        and set(targets.values()) == {TARGET}
        and not any(name.isdecimal() or name.startswith("#") for name in targets)
    )


def _on_slide(slide: Box, window: Window, grid: Grid, box: Box) -> Pixels:
    codes = window(grid, box)
    x, y = grid.centres(box)
    codes[:, (x < 0) | (x >= slide.width)] = UNLABELLED
    codes[(y < 0) | (y >= slide.height)] = UNLABELLED
    return codes
