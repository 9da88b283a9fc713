"""The shapes of an annotation that `teach` learns from, and which classes are targets."""

import logging
from collections.abc import Iterable, Sequence
from pathlib import Path

from steadyslide.core.errors import AnnotationError, name_some
from steadyslide.data.labels.marks import to_marks
from steadyslide.io.annotations.faults import outlines_outside, require_inside, warn_skipped
from steadyslide.io.annotations.mask_shapes import trace_mask
from steadyslide.io.annotations.reading import MASK, annotation_format, read_annotation
from steadyslide.io.annotations.shapes import Shape, Skipped
from steadyslide.io.slides.slide import Slide
from steadyslide.settings.labels import name_key

log = logging.getLogger(__name__)

_REGIONS = {"reviewed", "region*"}
_BACKGROUNDS = {"other", "background", "ignore*"}


def read_strokes(path: Path, slide: Slide, targets: Sequence[str]) -> list[Shape]:
    """Return the drawn outlines, and the lines and points that have a class."""
    if annotation_format(path) == MASK:
        return trace_mask(path, slide)
    annotation = read_annotation(path, slide, warn=False)
    lines = {line.reference for line in annotation.lines}
    skipped = [one for one in annotation.skipped if one.shape not in lines]
    meanings = dict.fromkeys(map(name_key, targets), 1)
    strokes = []
    for shape, meaning in to_marks(path, [*annotation.shapes, *annotation.lines], meanings, slide):
        faults = {
            "a program detected it": shape.is_detection,
            "it marks a region, and no class": name_key(shape.name or "") in _REGIONS,
            "it marks the basal side": shape.marks_base and not shape.is_outline,
            "a line or a point needs a class": not (shape.is_outline or shape.name or meaning),
        }
        if reason := next(filter(faults.get, faults), None):
            skipped.append(Skipped(shape.reference, reason))
        elif meaning != "box":
            strokes.append(shape)
    warn_skipped(path, skipped)
    require_inside(path, slide, outlines_outside([s for s in strokes if s.is_outline], slide))
    return strokes


def choose_targets(drawn: dict[Path, list[Shape]], given: Sequence[str]) -> list[str]:
    """With none given, every class is one but those that name the background."""
    shapes = [shape for own in drawn.values() for shape in own]
    names = _distinct(shape.name for shape in shapes)
    unnamed = {p: some for p, own in drawn.items() if (some := [s for s in own if not s.name])}
    colours = _distinct(shape.colour for own in unnamed.values() for shape in own)
    found = name_some([*names, *colours], 20) or "no class"
    known = {name_key(name or "") for s in shapes for name in (s.name, s.colour, *s.aliases)}
    if unknown := [name for name in given if name_key(name) not in known]:
        raise AnnotationError(
            f"No shape is of the class {name_some(unknown)}. Give --target one of: {found}."
        )
    if unnamed and not given:
        raise AnnotationError(
            f"{next(iter(unnamed))} has shapes without a class. Classify them, or give --target "
            f"one of: {found}."
        )
    for path, own in unnamed.items():
        if not set(colours) & set(map(name_key, given)):
            references = name_some(shape.reference for shape in own)
            log.warning("%s: no class for %s: learnt as `other`.", path, references)
    return _distinct(given) or sorted(name for name in names if name_key(name) not in _BACKGROUNDS)


def _distinct(names: Iterable[str | None]) -> list[str]:
    """Keep the first of those that differ only in case."""
    first: dict[str, str] = {}
    for name in filter(None, names):
        first.setdefault(name_key(name), name)
    return list(first.values())
