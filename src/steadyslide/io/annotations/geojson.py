"""QuPath's GeoJSON, from 0.2 on: pixels from the top left of the scanned bounds."""

import json
import logging
import math
import pickle
from array import array
from collections import deque
from collections.abc import Iterable, Iterator
from functools import reduce
from itertools import compress, islice
from operator import iadd
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from steadyslide.core.errors import name_some
from steadyslide.core.files import drafting
from steadyslide.core.geometry import Points
from steadyslide.io.annotations.geojson_properties import Properties, mapping, measurements
from steadyslide.io.annotations.polygons import (
    NO_AREA,
    are_believable,
    enclosed,
    inscribed_ellipse,
    open_line,
    rounded,
    to_vertices,
)
from steadyslide.io.annotations.shapes import (
    Annotation,
    AnnotationFormat,
    Shape,
    ShapeError,
    other_dialect,
    refer,
)
from steadyslide.io.annotations.xml_stream import first_character
from steadyslide.io.slides.slide import Slide

SPARSE = "sparse"  # a member of the collection; QuPath reads only `features`
DECIMALS = 2  # QuPath snaps to this on import
_SHAPES_AT_ONCE = 1000
_DEFAULT_COLOUR = "#00c800"
_DETECTIONS = ("detection", "cell")
_NOT_DRAWN = {
    "tmacore": "a TMA core is not a drawn region",
    "tile": "QuPath's tiles are not drawn regions",
    "root": "the root has no shape",
}

log = logging.getLogger(__name__)


class _Feature(NamedTuple):
    """All that is kept of a feature: as parsed JSON, a slide's cells would fill the memory."""

    properties: Properties
    measurements: dict[str, float]
    geometry: Any  # as it was parsed, or for a lone ring, its numbers in one array
    nucleus: Any
    children: Any


def _read(annotation: Annotation) -> None:
    origin = np.array(annotation.slide.bounds[:2] if annotation.slide else (0, 0), np.float64)
    content = _parsed(annotation.path)
    annotation.is_sparse = mapping(content).get(SPARSE) is True
    waiting, number, unmeasured = deque(_features(annotation, content)), 0, []
    del content  # so that each feature is freed once it is read
    while some := [waiting.popleft() for _ in range(min(len(waiting), _SHAPES_AT_ONCE))]:
        geometries = _with_polygons([feature.geometry for feature in some], origin)
        nuclei = _with_polygons([feature.nucleus for feature in some], origin)
        for feature, given, given_nucleus in zip(some, geometries, nuclei, strict=True):
            (kind, name, own_name, aliases, colour, _), measured, _, _, children = feature
            reference = refer("feature", number := number + 1, own_name, name)
            with annotation.reading("tiles" if kind == "tile" else reference):
                if children:  # where QuPath nested the objects' hierarchy
                    waiting.extend(_features(annotation, children))
                if kind in _NOT_DRAWN:
                    raise ShapeError(_NOT_DRAWN[kind])
                if not all(map(math.isfinite, measured.values())):
                    measured = {key: one for key, one in measured.items() if math.isfinite(one)}
                    unmeasured.append(reference)
                is_detection, nucleus = kind in _DETECTIONS, _nucleus(given_nucleus, origin)
                for one in _geometries(given, origin):
                    annotation.shapes.append(
                        Shape(
                            one, name, colour, measured, is_detection, aliases, reference, nucleus
                        )
                    )
    if unmeasured:
        log.warning(
            "%s: left out the NaN measurements of %s.", annotation.path, name_some(unmeasured)
        )


def _parsed(path: Path) -> Any:
    from ftfy import guess_bytes

    known: dict[bytes, Properties] = {}  # a million cells have a few classes

    def reduced(item: dict[str, Any]) -> Any:
        if "geometry" not in item:
            return item
        given = mapping(item.get("properties"))
        if "objectType" not in given and "object_type" not in given:
            given["objectType"] = item.get("id")  # as in QuPath 0.2
        measured, children = given.pop("measurements", None), given.pop("childObjects", None)
        if not (properties := known.get(key := pickle.dumps(given))):
            properties = known[key] = Properties.of(given)
        geometry = _packed(item["geometry"], properties.is_ellipse)
        nucleus = _packed(item.get("nucleusGeometry"))
        return _Feature(
            properties, measurements(measured) if measured else {}, geometry, nucleus, children
        )

    return json.loads(guess_bytes(path.read_bytes())[0].lstrip("\ufeff"), object_hook=reduced)


def _features(annotation: Annotation, content: Any) -> list[_Feature]:
    if isinstance(content, dict) and (
        content.get("features") or content.get("type") == "FeatureCollection"
    ):
        content = content.get("features")
    features = []
    for item in content if isinstance(content, list) else [content]:
        if isinstance(item, dict) and item.keys() & {"coordinates", "geometries"}:
            item = _Feature(Properties.of(mapping(item.get("properties"))), {}, item, None, None)
        if not isinstance(item, _Feature):
            raise other_dialect(annotation, "JSON that is not a list of GeoJSON features")
        features.append(item)
    return features


def _packed(geometry: Any, is_ellipse: bool = False) -> Any:
    match geometry:
        case {"type": "Polygon", "coordinates": [list(ring)]} if len(ring) > 3:
            try:
                if is_ellipse and len(ring) == 5:
                    ring = inscribed_ellipse(to_vertices(ring)).tolist()
                if set(map(len, ring)) == {2}:
                    return array("d", reduce(iadd, ring, []))
            except (TypeError, ValueError, OverflowError):
                pass  # It is named once its number is known.
    return geometry


def _with_polygons(geometries: list[Any], origin: Points) -> list[Any]:
    """Build all packed rings at once, and leave those that need repair as they are."""
    places = [at for at, one in enumerate(geometries) if type(one) is array]
    if not places:
        return geometries
    rings = [geometries[at] for at in places]
    vertices = np.frombuffer(b"".join(rings)).reshape(-1, 2)
    if are_believable(vertices):
        owners = np.arange(len(rings)).repeat([len(ring) // 2 for ring in rings])
        polygons: Any = shapely.polygons(shapely.linearrings(vertices + origin, indices=owners))
        for at, polygon in compress(zip(places, polygons, strict=True), shapely.is_valid(polygons)):
            geometries[at] = polygon
    return geometries


def _geometries(geometry: Any, origin: Points) -> list[BaseGeometry]:
    """Return a feature's area, points and lines, whichever it has."""
    match geometry:
        case shapely.Polygon():
            return [geometry]
        case array():
            return [enclosed(to_vertices(np.reshape(geometry, (-1, 2))) + origin)]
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


def _nucleus(geometry: Any, origin: Points) -> BaseGeometry | None:
    try:
        nucleus = geometry and _geometries(geometry, origin)[0]
    except ShapeError:
        return None
    return nucleus if isinstance(nucleus, (shapely.Polygon, shapely.MultiPolygon)) else None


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


def write_geojson(path: Path, shapes: Iterable[Shape], slide: Slide, sparse: bool = False) -> None:
    """Write one feature a line. A shape too small to survive the rounding is left out."""
    with drafting(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write('{"type":"FeatureCollection",' + f'"{SPARSE}":true,' * sparse + '"features":[')
        for number, feature in enumerate(written_features(shapes, slide)):
            file.write(f"{',' if number else ''}\n{feature}")
        file.write("\n]}\n")


def written_features(shapes: Iterable[Shape], slide: Slide) -> Iterator[str]:
    def placed(geometries: list[BaseGeometry]) -> Any:
        exact = np.array(geometries, dtype=object)
        shifted = shapely.transform(exact, lambda xy: xy - slide.bounds[:2])
        return rounded(shifted.tolist(), DECIMALS)

    remaining = iter(shapes)
    while some := list(islice(remaining, _SHAPES_AT_ONCE)):
        for shape, geometry in zip(some, placed([one.geometry for one in some]), strict=True):
            if not geometry.is_empty:
                nucleus = shape.nucleus and shapely.to_geojson(placed([shape.nucleus])[0])
                inner = f'"nucleusGeometry":{nucleus},' if nucleus else ""
                yield (
                    f'{{"type":"Feature","geometry":{shapely.to_geojson(geometry)},{inner}'
                    f'"properties":{json.dumps(_properties(shape))}}}'
                )


def _properties(shape: Shape) -> dict[str, Any]:
    kind = "cell" if shape.nucleus else "detection" if shape.is_detection else "annotation"
    properties: dict[str, Any] = {"objectType": kind}
    if shape.aliases and not (shape.name or "").startswith(f"{shape.aliases[-1]}: "):
        properties["name"] = shape.aliases[-1]  # its own, and not a parent class's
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
