"""ASAP's XML: level-0 pixels, with the class in a group."""

from dataclasses import replace
from xml.etree.ElementTree import Element

import shapely
from shapely.geometry.base import BaseGeometry

from steadyslide.io.annotations.polygons import enclosed, rectangle
from steadyslide.io.annotations.shapes import Annotation, Shape, ShapeError, refer, tidy
from steadyslide.io.annotations.xml_stream import (
    MAX_DEPTH,
    parse_colour,
    parse_vertices,
    records,
    xml_format,
)

_FRAME = "ASAP_Annotations Annotations AnnotationGroups Group Attributes Attribute"


def _read(annotation: Annotation) -> None:
    parents = {}
    for number, element in enumerate(records(annotation.path, "Annotation", "Group"), 1):
        own_name, group = tidy(element.get("Name")), tidy(element.get("PartOfGroup"))
        group = None if group == "None" else group
        if element.tag == "Group":
            parents[own_name] = group
            continue
        reference = refer("annotation", number, own_name, group)
        with annotation.reading(reference):
            colour, aliases = parse_colour(element.get("Color")), (own_name,) if own_name else ()
            shape = Shape(_geometry(element), group, colour, aliases=aliases, reference=reference)
            annotation.shapes.append(shape)
    # Groups are declared after the shapes that name them.
    annotation.shapes = [
        replace(shape, aliases=(*_ancestors(shape.name, parents), *shape.aliases))
        for shape in annotation.shapes
    ]


def _ancestors(group: str | None, parents: dict[str | None, str | None]) -> list[str]:
    found: list[str] = []
    while group and (group := parents.get(group)) and len(found) < MAX_DEPTH:
        found.append(group)
    return found


def _geometry(element: Element) -> BaseGeometry:
    points = sorted(element.iter("Coordinate"), key=lambda point: float(point.get("Order", 0)))
    vertices = parse_vertices((point.get("X"), point.get("Y")) for point in points)
    match kind := element.get("Type", "Polygon").lower():
        case "dot" | "pointset":
            return shapely.MultiPoint(vertices)
        case "rectangle":
            return enclosed(rectangle(vertices))
        case "polygon" | "spline":  # Straight edges, as in ASAP's own masks.
            return enclosed(vertices)
    raise ShapeError(f"shapes of type {kind!r} have no area")


FORMAT = xml_format("asap", "ASAP XML", (".xml",), _FRAME, _read)
