"""XML read one shape at a time, with no entities and no deep nesting."""

import re
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from xml.etree.ElementTree import Element, iterparse

from defusedxml import DefusedXmlException, ElementTree

from steadyslide.core.geometry import Points
from steadyslide.io.annotations.polygons import to_vertices
from steadyslide.io.annotations.shapes import Annotation, AnnotationFormat, other_dialect

MAX_DEPTH = 64

_COLOUR = re.compile("#[0-9a-f]{6}")


def xml_format(
    name: str, title: str, suffixes: tuple[str, ...], frame: str, read: Callable[[Annotation], None]
) -> AnnotationFormat:
    """`frame` names the root, and then all other elements that a file with no shapes may have."""
    root, *others = frame.split()

    def recognises(path: Path, head: bytes) -> bool:
        return first_character(head) == b"<" and _root_tag(path) == root

    def read_strictly(annotation: Annotation) -> None:
        """Other programs use the same roots, and their shapes must not pass for none."""
        read(annotation)
        if annotation.shapes or annotation.skipped:
            return
        with annotation.path.open("rb") as file:
            for _, element in iterparse(file, ["start"]):
                if element.tag not in (root, *others):
                    raise other_dialect(annotation, f"<{element.tag[:80]}>")

    return AnnotationFormat(name, title, suffixes, recognises, read_strictly)


def _root_tag(path: Path) -> str:
    with path.open("rb") as file:
        try:
            return str(next(iter(ElementTree.iterparse(file, ["start"])))[1].tag)
        except DefusedXmlException as error:
            raise ValueError("it declares XML entities, which are never expanded") from error


def first_character(head: bytes) -> bytes:
    return head.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1]


def records(path: Path, *tags: str) -> Iterator[Element]:
    """Yield each element with one of these tags once it is whole, then free its content.

    Entities come before the root, so in a recognised file this faster parser meets none.
    """
    depth = 0
    with path.open("rb") as file:
        for event, element in iterparse(file, ["start", "end"]):
            if event == "start":
                depth += 1
                if depth > MAX_DEPTH:
                    raise ValueError(f"it is nested more than {MAX_DEPTH} levels deep")
            else:
                depth -= 1
                if element.tag in tags:
                    yield element
                    element.clear()


def parse_vertices(pairs: Iterable[tuple[str | None, str | None]]) -> Points:
    """Read pairs of numbers, which some viewers write with the locale's decimal comma."""
    return to_vertices([[(text or "nan").replace(",", ".") for text in pair] for pair in pairs])


def parse_colour(text: str | None) -> str | None:
    colour = (text or "").strip().lower()
    return colour if _COLOUR.fullmatch(colour) else None
