"""ImageScope's XML, and HALO's like it: level-0 pixels, in layers."""

import re
from collections import defaultdict
from dataclasses import replace
from typing import NamedTuple
from xml.etree.ElementTree import Element

import shapely
from shapely.geometry.base import BaseGeometry

from steadyslide.core.geometry import Points
from steadyslide.io.annotations.polygons import NO_AREA, ellipse, enclosed, rectangle
from steadyslide.io.annotations.shapes import (
    Annotation,
    Shape,
    ShapeError,
    Skipped,
    other_dialect,
    refer,
    tidy,
)
from steadyslide.io.annotations.strokes import join_strokes
from steadyslide.io.annotations.xml_stream import parse_vertices, records, xml_format

_FRAME = """Annotations Annotation Attributes Attribute Regions RegionAttributeHeaders
    AttributeHeader Plots InputAnnotationId"""
_KINDS = {"0": "freehand", "1": "rectangle", "2": "ellipse", "3": "arrow", "4": "ruler", "5": "pin"}
_TWO_ENDED = ("arrow", "ruler", "line")
_DEFAULT_LAYER_NAME = re.compile(r"Layer \d+")


class _Region(NamedTuple):
    vertices: Points
    kind: str
    text: str | None
    is_negative: bool
    reference: str


def _read(annotation: Annotation) -> None:
    regions, layer = list[_Region](), 1
    for number, element in enumerate(records(annotation.path, "Region", "Annotation"), 1):
        if element.tag == "Annotation":
            if (
                not regions
                and element.find("Regions") is None
                and "LineColor" not in element.attrib
            ):
                raise other_dialect(annotation, "an <Annotation> that is no layer")
            _add_layer(annotation, element, regions)
            regions, layer = [], layer + 1
            continue
        # Converters write a missing text as "null".
        text = tidy(element.get("Text")) if element.get("Text") != "null" else None
        text = text or _attribute(element)
        reference = refer(f"layer {layer} region", element.get("Id", number), text)
        with annotation.reading(reference):
            points = [*element.iter("Vertex"), *element.iter("V")]
            vertices = parse_vertices((point.get("X"), point.get("Y")) for point in points)
            kind = element.get("GeoShape") or element.get("Type", "0")
            if kind.lower() == "polygon" and _is_set(element, "HasEndcaps"):  # HALO's open stroke
                raise ShapeError(NO_AREA)
            is_negative = _is_set(element, "NegativeROA")
            regions.append(
                _Region(vertices, _KINDS.get(kind, kind.lower()), text, is_negative, reference)
            )
    if regions:
        raise ValueError(f"{regions[0].reference} is in no layer")


def _is_set(element: Element, name: str) -> bool:
    return element.get(name, "").lower() in ("1", "true")


def _attribute(element: Element) -> str | None:
    """Return the label that a layer or a region carries as its first attribute."""
    attribute = element.find("Attributes/Attribute")
    if attribute is None:
        return None
    name = tidy(attribute.get("Name")) if element.tag == "Annotation" else None
    return tidy(attribute.get("Value")) or (None if name == "Description" else name)


def _add_layer(annotation: Annotation, layer: Element, regions: list[_Region]) -> None:
    layer_names = [tidy(layer.get("Name")), _attribute(layer)]
    packed = layer.get("LineColor", "")
    colour = "#" + int(packed).to_bytes(4, "little")[:3].hex() if packed.isdecimal() else None
    drawn: list[Shape] = []
    negatives: list[Shape] = []
    for region in _joined(regions):
        with annotation.reading(region.reference):
            names = [name for name in (*layer_names, region.text) if name]
            names.sort(key=lambda name: bool(_DEFAULT_LAYER_NAME.fullmatch(name)))
            shape = Shape(
                _geometry(region),
                names[0] if names else None,
                colour,
                aliases=tuple(names[1:]),
                reference=region.reference,
            )
            (negatives if region.is_negative else drawn).append(shape)
    _subtract_negatives(annotation, drawn, negatives)


def _joined(regions: list[_Region]) -> list[_Region]:
    """Make one region of each set of pen strokes that together close an outline."""
    result = [region for region in regions if region.kind != "freehand"]
    alike = defaultdict(list)
    for region in regions:
        if region.kind == "freehand":
            alike[region.is_negative].append(region)
    for strokes in alike.values():
        for members, outline in join_strokes([stroke.vertices for stroke in strokes]):
            named = next((member for member in members if strokes[member].text), members[0])
            result.append(strokes[named]._replace(vertices=outline))
    return result


def _geometry(region: _Region) -> BaseGeometry:
    vertices = region.vertices
    if len(vertices) == 1 or region.kind in ("pin", "points"):
        return shapely.MultiPoint(vertices)
    if region.kind == "polyline" or (region.kind in _TWO_ENDED and len(vertices) == 2):
        raise ShapeError(NO_AREA)
    if region.kind == "ellipse" and len(vertices) in (2, 4):
        return enclosed(ellipse(vertices))
    return enclosed(rectangle(vertices) if region.kind == "rectangle" else vertices)


def _subtract_negatives(annotation: Annotation, drawn: list[Shape], negatives: list[Shape]) -> None:
    """Cut a layer's negative regions from its others, but not from an island inside one."""
    tree = shapely.STRtree([negative.geometry for negative in negatives])
    shapely.prepare(tree.geometries)
    used = set()
    for shape in drawn:
        cuts = [
            index
            for index in (tree.query(shape.geometry, "intersects") if negatives else ())
            if not shapely.contains_properly(tree.geometries[index], shape.geometry)
        ]
        used.update(cuts)
        if cuts:
            rest = shape.geometry.difference(
                shapely.disjoint_subset_union_all(tree.geometries[cuts])
            )
            shape = replace(shape, geometry=rest)
        if shape.geometry.is_empty:
            annotation.skipped.append(Skipped(shape.reference, "negative regions cover all of it"))
        else:
            annotation.shapes.append(shape)
    annotation.skipped += [
        Skipped(negative.reference, "the negative region cuts no outline of its layer")
        for index, negative in enumerate(negatives)
        if index not in used
    ]


FORMAT = xml_format(
    "imagescope", "ImageScope and HALO XML", (".xml", ".annotations"), _FRAME, _read
)
