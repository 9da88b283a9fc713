"""What every annotation format is read into, and written from."""

import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from shapely import LineString, MultiPolygon, Polygon
from shapely.geometry.base import BaseGeometry

from steadyslide.core.errors import AnnotationError
from steadyslide.io.slides.slide import Slide

NO_AREA = "a line has no area"
BASAL = "it marks the basal side for `measure`"

_BASAL_NAMES = "basal", "base", "basal side", "basal layer", "basement membrane"
_LONGEST_NAME_SHOWN = 80
_AREAS = Polygon, MultiPolygon


@dataclass(frozen=True, slots=True)
class Shape:
    geometry: BaseGeometry  # in level-0 pixels
    name: str | None = None  # its class
    colour: str | None = None  # "#rrggbb"
    measurements: dict[str, float] = field(default_factory=dict)
    is_detection: bool = False
    aliases: tuple[str, ...] = ()  # tried when the class isn't mapped: parents, its own name
    reference: str = ""  # how a message points to it in its file
    nucleus: BaseGeometry | None = None  # of one of QuPath's cells

    @property
    def is_outline(self) -> bool:
        """Whether this is a drawn region, and not points or something a program detected."""
        return not self.is_detection and isinstance(self.geometry, _AREAS)

    @property
    def is_detected_outline(self) -> bool:
        return self.is_detection and isinstance(self.geometry, _AREAS)

    @property
    def marks_base(self) -> bool:
        return any(name and name.casefold() in _BASAL_NAMES for name in (self.name, *self.aliases))


class Skipped(NamedTuple):
    shape: str
    reason: str


class ShapeError(ValueError):
    """A shape is of no use, though its file is sound; the message is the reason."""


@dataclass(frozen=True)
class AnnotationFormat:
    name: str  # as `inspect` gives it
    title: str  # in messages and in the manual
    suffixes: tuple[str, ...]  # by which a folder is searched
    recognises: Callable[[Path, bytes], bool]  # given the file and its first bytes
    read: Callable[["Annotation"], None]  # adds the shapes of its file


@dataclass
class Annotation:
    path: Path
    slide: Slide | None
    format: AnnotationFormat
    shapes: list[Shape] = field(default_factory=list)
    skipped: list[Skipped] = field(default_factory=list)
    lines: list[Shape] = field(default_factory=list)  # skipped as labels; `measure` uses them
    in_pixels: bool = True  # which NDPA is only on its slide
    is_sparse: bool = False  # the file says that it marks only examples

    @contextmanager
    def reading(self, reference: str) -> Iterator[None]:
        """Note a useless shape and go on. Name a damaged one: without it, truth would be wrong."""
        try:
            yield
            while self.shapes and type(self.shapes[-1].geometry) is LineString:
                self.lines.append(line := self.shapes.pop())
                self.skipped.append(Skipped(reference, BASAL if line.marks_base else NO_AREA))
        except ShapeError as error:
            self.skipped.append(Skipped(reference, str(error)))
        except (ValueError, TypeError, OverflowError) as error:
            raise ValueError(f"{reference} is damaged ({str(error)[:200]})") from error


def other_dialect(annotation: Annotation, evidence: str) -> AnnotationError:
    return AnnotationError(
        f"{annotation.path} is not {annotation.format.title}, though it starts alike: it has "
        f"{evidence}. Export it as QuPath GeoJSON, or as a mask image."
    )


def refer(kind: str, number: object, *names: object) -> str:
    """Return how a message points to a shape, such as "feature 3 (Tumor)"."""
    given = ", ".join([str(name)[:_LONGEST_NAME_SHOWN] for name in names if name])
    return f"{kind} {number} ({given})" if given else f"{kind} {number}"


def tidy(text: str | None) -> str | None:
    """Return text with single spaces and composed accents, or None where it is blank."""
    return " ".join(unicodedata.normalize("NFC", text or "").split()) or None
