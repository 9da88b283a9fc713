"""QuPath's GeoJSON, from 0.2 on: pixels from the top left of the scanned bounds."""

import json
import logging
import math
from collections.abc import Iterable, Iterator
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from steadyslide.core.errors import name_some
from steadyslide.core.files import drafting
from steadyslide.core.geometry import Points
from steadyslide.io.annotations.polygons import NO_AREA, enclosed, open_line, rounded, to_vertices
from steadyslide.io.annotations.shapes import (
    Annotation,
    AnnotationFormat,
    Shape,
    ShapeError,
    refer,
    tidy,
)
from steadyslide.io.annotations.xml_stream import first_character
from steadyslide.io.slides.slide import Slide

_SHAPES_AT_ONCE = 1000  # rounding copies them
_DECIMALS = 2  # QuPath snaps to this on import
_DEFAULT_COLOUR = "#00c800"
_DETECTIONS = ("detection", "cell")
_NOT_DRAWN = {
    "tmacore": "a TMA core is not a drawn region",
    "tile": "QuPath's tiles are not drawn regions",
    "root": "the root has no shape",
}

log = logging.getLogger(__name__)


def _read(annotation: Annotation) -> None:
    from ftfy import guess_bytes

    path, slide = annotation.path, annotation.slide
    origin = np.array(slide.bounds[:2] if slide else (0, 0), dtype=np.float64)
    features = _features(json.loads(guess_bytes(path.read_bytes())[0].lstrip("\ufeff")))
    unmeasured = []
    # The list grows as it is read, where QuPath nested the objects' hierarchy.
    for number, feature in enumerate(features, 1):
        properties = _mapping(feature.get("properties"))
        classes = _class_chain(properties.get("classification"))
        name, own_name = ": ".join(classes) or None, _text(properties.get("name"))
        reference = refer("feature", number, own_name, name)
        kind = _kind(feature, properties)
        with annotation.reading("tiles" if kind == "tile" else reference):
            features += _features(properties.get("childObjects") or [])
            if kind in _NOT_DRAWN:
                raise ShapeError(_NOT_DRAWN[kind])
            measured = _measurements(properties.get("measurements"))
            finite = {key: value for key, value in measured.items() if math.isfinite(value)}
            if len(finite) < len(measured):
                unmeasured.append(reference)
            parents = [": ".join(classes[:end]) for end in range(len(classes) - 1, 0, -1)]
            aliases = tuple(filter(None, [*parents, own_name]))
            colour = _colour(_mapping(properties.get("classification"))) or _colour(properties)
            is_detection, nucleus = kind in _DETECTIONS, _nucleus(feature, origin)
            annotation.shapes += [
                Shape(geometry, name, colour, finite, is_detection, aliases, reference, nucleus)
                for geometry in _geometries(feature.get("geometry", feature), origin)
            ]
    if unmeasured:
        log.warning("%s: left out the NaN measurements of %s.", path, name_some(unmeasured))


def _features(content: Any) -> list[dict[str, Any]]:
    if isinstance(content, dict):
        content = content.get("features", [content])
    if not isinstance(content, list) or not all(
        isinstance(item, dict) and item.keys() & {"geometry", "coordinates", "geometries"}
        for item in content
    ):
        raise ValueError("it is JSON, but not a list of GeoJSON features")
    return content


def _mapping(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _text(value: Any) -> str | None:
    """Return a name as text that can be printed: JSON can spell half a character."""
    is_name = isinstance(value, str | int | float)
    return tidy(str(value).encode(errors="replace").decode()) if is_name else None


def _kind(feature: dict[str, Any], properties: dict[str, Any]) -> str:
    kind = properties.get("objectType") or properties.get("object_type") or feature.get("id")
    return str(kind).lower().replace("_", "").removeprefix("path").removesuffix("object")


def _class_chain(classification: Any) -> list[str]:
    """Return a class's names from its root down: "Tumor: Positive" has two."""
    if isinstance(classification, list):
        return [name for part in classification for name in _class_chain(part)]
    if isinstance(classification, dict):
        own = classification.get("names") or classification.get("name")
        return _class_chain(classification.get("parentClass")) + _class_chain(own)
    return [name for name in (_text(classification) or "").split(": ", 16) if name]


def _colour(owner: dict[str, Any]) -> str | None:
    given = owner.get("color", owner.get("colorRGB"))
    numbers = map(_number, given if isinstance(given, list) else [given])
    match [int(number) for number in numbers if math.isfinite(number)]:
        case [packed]:
            return f"#{packed & 0xFFFFFF:06x}"
        case [red, green, blue, *_]:
            return "#" + bytes(value & 0xFF for value in (red, green, blue)).hex()
    return None


def _measurements(given: Any) -> dict[str, float]:
    if isinstance(given, list):
        given = {str(entry.get("name")): entry.get("value") for entry in map(_mapping, given)}
    return {name: _number(value) for name, value in _mapping(given).items()}


def _number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError):
        return math.nan


def _geometries(geometry: Any, origin: Points) -> list[BaseGeometry]:
    """Return a feature's area, points and lines, whichever it has."""
    match geometry:
        case None:
            raise ShapeError("it has no geometry")
        case {"type": "Point", "coordinates": position}:
            return [shapely.Point((to_vertices([position]) + origin)[0])]
        case {"type": "MultiPoint", "coordinates": positions}:
            return [shapely.MultiPoint(to_vertices(positions) + origin)]
        case {"type": "LineString", "coordinates": positions}:
            return [open_line(to_vertices(positions) + origin)]
        case {"type": "MultiLineString", "coordinates": list(lines)} if lines:
            return [open_line(to_vertices(positions) + origin) for positions in lines]
        case {"type": "MultiLineString"}:
            raise ShapeError(NO_AREA)
        case {"type": "Polygon", "coordinates": list(rings)}:
            holes = [to_vertices(ring) + origin for ring in rings[1:] if ring]
            return [enclosed(to_vertices(rings[0] if rings else []) + origin, holes)]
        case {"type": "MultiPolygon", "coordinates": list(polygons)}:
            return _merged([{"type": "Polygon", "coordinates": part} for part in polygons], origin)
        case {"type": "GeometryCollection", "geometries": list(members)}:
            return _merged(members, origin)
    raise ValueError("its geometry is of no GeoJSON type")


def _nucleus(feature: dict[str, Any], origin: Points) -> BaseGeometry | None:
    try:
        nucleus = _geometries(feature.get("nucleusGeometry"), origin)[0]
    except ShapeError:
        return None
    return nucleus if nucleus.area else None


def _merged(members: list[Any], origin: Points) -> list[BaseGeometry]:
    found, fault = [], ShapeError("it has no vertices")
    for member in members:
        try:
            found += _geometries(member, origin)
        except ShapeError as error:
            fault = error  # A part with no area takes nothing from the others.
    if not found:
        raise fault
    parts = shapely.get_parts(found)
    is_area = shapely.get_dimensions(parts) == 2
    area: BaseGeometry = shapely.MultiPolygon(list(parts[is_area]))
    area = area if area.is_valid else shapely.union_all(parts[is_area])
    is_line = shapely.get_dimensions(parts) == 1
    points = shapely.MultiPoint(list(parts[~is_area & ~is_line]))
    return [part for part in (area, points, *parts[is_line]) if not part.is_empty]


def write_geojson(path: Path, shapes: Iterable[Shape], slide: Slide) -> None:
    """Write one feature a line. A shape too small to survive the rounding is left out."""
    with drafting(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection","features":[')
        for number, feature in enumerate(_written_features(shapes, slide)):
            file.write(f"{',' if number else ''}\n{feature}")
        file.write("\n]}\n")


def _written_features(shapes: Iterable[Shape], slide: Slide) -> Iterator[str]:
    remaining = iter(shapes)
    while some := list(islice(remaining, _SHAPES_AT_ONCE)):
        exact = np.array([shape.geometry for shape in some], dtype=object)
        shifted = shapely.transform(exact, lambda xy: xy - slide.bounds[:2])
        for shape, geometry in zip(some, rounded(shifted.tolist(), _DECIMALS), strict=True):
            if not geometry.is_empty:
                yield (
                    f'{{"type":"Feature","geometry":{shapely.to_geojson(geometry)},'
                    f'"properties":{json.dumps(_properties(shape))}}}'
                )


def _properties(shape: Shape) -> dict[str, Any]:
    properties: dict[str, Any] = {"objectType": "detection" if shape.is_detection else "annotation"}
    rgb = list(bytes.fromhex((shape.colour or _DEFAULT_COLOUR)[1:]))
    if shape.name:
        properties["classification"] = {"name": shape.name, "color": rgb}
    elif shape.colour:
        properties["color"] = rgb
    finite = {
        key: float(value) for key, value in shape.measurements.items() if math.isfinite(value)
    }
    return properties | ({"measurements": finite} if finite else {})


FORMAT = AnnotationFormat(
    "geojson",
    "QuPath GeoJSON",
    (".geojson", ".json"),
    lambda _, head: first_character(head) in (b"{", b"["),
    _read,
)
