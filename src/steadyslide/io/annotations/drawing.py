"""The viewer's strokes: GeoJSON of what they leave visible, which also holds their history."""

import json
import os
import re
from collections import defaultdict
from collections.abc import Sequence
from functools import lru_cache
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
import shapely
from pydantic import AfterValidator, BaseModel, Field
from shapely.geometry.base import BaseGeometry

from steadyslide.core.files import digest, drafting
from steadyslide.core.geometry import Box
from steadyslide.io.annotations.geojson import DECIMALS, SPARSE, written_features
from steadyslide.io.annotations.polygons import enclosed, rounded
from steadyslide.io.annotations.shapes import Shape, tidy
from steadyslide.io.slides.slide import Slide

DRAWING_NAME = re.compile(r"(.+)\.strokes(?:-\d+)?\.geojson")  # after the slide's file name

_HISTORY = "steadyslide"
_FORMAT_VERSION = 1
_MAX_POINTS = 20_000
_TOLERANCE = 0.02  # of a brush's radius


def _class_name(name: str) -> str:
    if not (tidied := tidy(name)):
        raise ValueError("a class needs a name")
    return tidied


ClassName = Annotated[str, Field(max_length=80), AfterValidator(_class_name)]
Colour = Annotated[str, Field(pattern="^#[0-9a-f]{6}$")]
_Position = Annotated[float, Field(gt=-1e7, lt=1e7)]


class Stroke(BaseModel, frozen=True, extra="forbid"):
    """One gesture, in level-0 pixels."""

    id: str = Field(max_length=64)
    points: tuple[tuple[_Position, _Position], ...] = Field(min_length=1, max_length=_MAX_POINTS)
    radius: float | None = Field(default=None, gt=0, lt=1e6)  # a polygon has none
    name: ClassName | None = None  # the eraser has none
    colour: Colour | None = None
    undone: bool = False


class _History(BaseModel):
    format_version: Literal[1]
    slide_size: tuple[int, int]
    strokes: list[Stroke]


def drawing_path(folder: Path, slide_name: str, number: int = 1) -> Path:
    return folder / f"{slide_name}.strokes{f'-{number}' * (number > 1)}.geojson"


def visible_shapes(strokes: Sequence[Stroke], slide: Slide) -> list[Shape]:
    """Return each connected area of each class. A stroke covers those that came before it."""
    return _visible(tuple(stroke for stroke in strokes if not stroke.undone), slide.bounds)


@lru_cache(maxsize=64)
def _visible(done: tuple[Stroke, ...], bounds: Box) -> list[Shape]:
    areas = np.array([_area(stroke.points, stroke.radius) for stroke in done], object)
    tree, classes = shapely.STRtree(areas), defaultdict(list)
    for number, stroke in enumerate(done):
        if stroke.name:
            near = np.sort(tree.query(areas[number]))
            above = [n for n in near if n > number and done[n].name != stroke.name]
            classes[stroke.name].append(areas[number] - shapely.union_all(areas[above]))
    colours = {stroke.name: stroke.colour for stroke in done}
    frame = shapely.box(bounds.x, bounds.y, bounds.right, bounds.bottom)
    return [
        Shape(part, name, colours[name])
        for name, parts in classes.items()
        for part in _polygons(rounded(_polygons(shapely.union_all(parts) & frame), DECIMALS))
    ]


def _polygons(geometries: Any) -> Any:
    parts = shapely.get_parts(geometries)
    return parts[shapely.area(parts) > 0]


@lru_cache(maxsize=4096)
def _area(points: tuple[tuple[float, float], ...], radius: float | None) -> BaseGeometry:
    if radius:
        line = shapely.LineString([points[0], *points])
        path = line.simplify(_TOLERANCE * radius, preserve_topology=False)
        return path.buffer(radius, quad_segs=8).simplify(_TOLERANCE * radius / 2)
    try:
        return enclosed(np.array(points))
    except ValueError:  # it encloses nothing, or is a scribble
        return shapely.Polygon()


def read_drawing(path: Path, slide: Slide) -> list[Stroke] | None:
    """Return None unless the viewer wrote the file, for this slide, and nobody has changed it."""
    try:
        content = json.loads(path.read_bytes())
        if content[_HISTORY].pop("sha256") != digest(content):
            return None
        history = _History.model_validate(content[_HISTORY])
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError):
        return None
    return history.strokes if history.slide_size == (slide.width, slide.height) else None


def write_drawing(path: Path, strokes: Sequence[Stroke], slide: Slide) -> None:
    """When this returns, the strokes are on the disk."""
    history = {
        "format_version": _FORMAT_VERSION,
        "slide_size": (slide.width, slide.height),
        "strokes": [stroke.model_dump(exclude_defaults=True) for stroke in strokes],
    }
    features = map(json.loads, written_features(visible_shapes(strokes, slide), slide))
    content = {
        "type": "FeatureCollection",
        SPARSE: True,
        "features": [*features],
        _HISTORY: history,
    }
    history["sha256"] = digest(content)
    with drafting(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write(json.dumps(content, separators=(",", ":")) + "\n")
        file.flush()
        os.fsync(file.fileno())
