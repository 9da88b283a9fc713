"""What each shape of a file means: by its class, or for one with none, by what it encloses."""

import logging
import math
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Literal, NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from steadyslide.core.errors import AnnotationError, name_some
from steadyslide.data.labels.base import TARGET
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.slides.slide import Slide
from steadyslide.settings.labels import ANY_OTHER_NAME, UNCLASSIFIED, Meaning, name_key

Meanings = Mapping[str, Meaning]

_WHOLLY = 0.99  # of an area; coordinates are rounded
_WHOLE_IMAGE = 0.95

log = logging.getLogger(__name__)


class Mark(NamedTuple):
    shape: Shape
    meaning: Meaning | Literal["box"] | None  # a box is a reviewed region that has no class

    @property
    def is_unclassified(self) -> bool:
        return self.meaning is None and not self.shape.name

    @property
    def is_target(self) -> bool:
        return isinstance(self.meaning, int)

    @property
    def is_reviewed(self) -> bool:
        return self.meaning in ("reviewed", "box")


def look_up(names: Iterable[str | None], meanings: Meanings) -> Meaning | None:
    return next(filter(None, (meanings.get(name_key(name)) for name in names if name)), None)


def listed_meaning(shape: Shape, meanings: Meanings) -> Meaning | None:
    return look_up([shape.name, *shape.aliases, shape.colour], meanings)


def to_marks(
    path: Path,
    shapes: Sequence[Shape],
    meanings: Meanings,
    slide: Slide | None,
    largest_target: float = math.inf,
) -> list[Mark]:
    """An unclassified outline of more than `largest_target` can be a box, whatever its form."""
    wildcard = meanings.get(ANY_OTHER_NAME)
    marks = [Mark(s, listed_meaning(s, meanings) or (wildcard if s.name else None)) for s in shapes]
    marks = _with_boxes([mark for mark in marks if mark.meaning != "ignore"], slide, largest_target)
    warn_boxes(path, marks)
    marks = [Mark(m.shape, meanings.get(UNCLASSIFIED)) if m.is_unclassified else m for m in marks]
    return [mark for mark in marks if mark.meaning != "ignore"]


def classified(path: Path, marks: Sequence[Mark], meanings: Meanings) -> list[Mark]:
    """Return the marks with those that have no class as the target, if there is only one."""
    if TARGET + 1 in meanings.values() and (some := [m for m in marks if m.is_unclassified]):
        raise AnnotationError(
            f"{path} has shapes without a class, such as {some[0].shape.reference}, and there are "
            "several targets. Classify them, or list their colour, or `unclassified`, under "
            "labels in params.yaml."
        )
    return [Mark(mark.shape, TARGET) if mark.is_unclassified else mark for mark in marks]


def warn_unclassified(path: Path, marks: Sequence[Mark]) -> None:
    if names := name_some(mark.shape.reference for mark in marks if mark.is_unclassified):
        log.warning(
            "%s: no class for %s: read as the target, unless params map its colour.", path, names
        )


def warn_boxes(path: Path, marks: Sequence[Mark]) -> None:
    if names := name_some(shape.reference for shape, meaning in marks if meaning == "box"):
        log.warning("%s: %s is read as the reviewed region, not as the target.", path, names)


def _with_boxes(marks: list[Mark], slide: Slide | None, largest_target: float) -> list[Mark]:
    candidates = {
        number: area
        for number, mark in enumerate(marks)
        if mark.is_unclassified
        and mark.shape.is_outline
        and ((area := mark.shape.geometry).area > largest_target or _is_rectangular(area))
    }
    if not candidates:
        return marks
    parts, owners = shapely.get_parts([mark.shape.geometry for mark in marks], return_index=True)
    tree = shapely.STRtree(parts)

    def encloses_a_shape(number: int, box: BaseGeometry) -> bool:
        return any(
            _is_inside(parts[at], box, _least_share(marks[owners[at]]))
            for at in tree.query(box, "intersects")
            if owners[at] != number
        )

    def is_whole_image(box: BaseGeometry) -> bool:
        return slide is not None and _share(_scanned_area(slide), box) >= _WHOLE_IMAGE

    boxes = {n for n, box in candidates.items() if is_whole_image(box) or encloses_a_shape(n, box)}
    if not boxes:
        return marks
    regions = [m.shape.geometry for n, m in enumerate(marks) if n in boxes or m.is_reviewed]
    tree = shapely.STRtree(regions)
    # Of nested regions, only the inner one is sure to have been gone through.
    outer = {
        number
        for number in boxes
        if any(_is_inside(regions[at], candidates[number]) for at in tree.query(candidates[number]))
    }
    # An empty box apart from the others is a field that holds no target.
    boxes |= {n for n, box in candidates.items() if not len(tree.query(box, "intersects"))}
    return [
        Mark(m.shape, "box") if n in boxes else m for n, m in enumerate(marks) if n not in outer
    ]


def _scanned_area(slide: Slide) -> BaseGeometry:
    """Return what QuPath shows as the image."""
    x, y, width, height = slide.bounds
    return shapely.box(x, y, x + width, y + height)


def _is_rectangular(area: BaseGeometry) -> bool:
    parts = shapely.get_parts(area)
    envelopes = shapely.oriented_envelope(parts)
    return bool(np.all(shapely.area(parts) >= _WHOLLY * shapely.area(envelopes)))


def _share(part: BaseGeometry, box: BaseGeometry) -> float:
    """Return how much of a shape that meets a box lies in it."""
    return box.intersection(part).area / part.area if part.area else 1


def _is_inside(part: BaseGeometry, box: BaseGeometry, share: float = _WHOLLY) -> bool:
    return part.area < _WHOLLY * box.area and _share(part, box) >= share


def _least_share(mark: Mark) -> float:
    """Work may overhang its box, but unclassified outlines that overlap are all the target."""
    return _WHOLLY if mark.is_unclassified and mark.shape.is_outline else 0.5
