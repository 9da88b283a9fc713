"""NDP.view's .ndpa files: nanometres from the centre of the glass slide."""

import re
from collections.abc import Iterator, Sequence
from html import escape
from pathlib import Path
from typing import NamedTuple
from xml.etree.ElementTree import Element

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from steadyslide.core.files import drafting
from steadyslide.core.geometry import Points
from steadyslide.io.annotations.keyholes import keyhole_outline
from steadyslide.io.annotations.polygons import ellipse, enclosed, open_line, rounded
from steadyslide.io.annotations.shapes import Annotation, Shape, ShapeError, refer, tidy
from steadyslide.io.annotations.xml_stream import parse_colour, parse_vertices, records, xml_format
from steadyslide.io.slides.slide import Slide

_NM_PER_UM = 1000
_DEFAULT_COLOUR = "#00ff00"
_NOT_IN_XML = re.compile("[\x00-\x1f\ud800-\udfff\ufffe\uffff]")
_VIEW_STATE = """\
<ndpviewstate id="{number}">
<title>{title}</title><details>{details}</details><coordformat>nanometers</coordformat>
<lens>10.000000</lens><x>{x}</x><y>{y}</y><z>0</z>
<showtitle>0</showtitle><showhistogram>0</showhistogram><showlineprofile>0</showlineprofile>
<annotation type="{kind}" displayname="{tool}" color="{colour}">
{content}
</annotation>
</ndpviewstate>
"""


class _Frame(NamedTuple):
    """Where level 0 lies on the glass."""

    corner_nm: Points
    pixel_nm: Points

    @classmethod
    def of(cls, slide: Slide | None) -> "_Frame":
        if slide is None:
            return cls(np.zeros(2), np.full(2, float(_NM_PER_UM)))
        mpp = slide.require_mpp()
        if slide.centre_offset_nm is not None:
            mpp = slide.stored_mpp or mpp  # NDP.view goes by it, whatever a manifest says.
        pixel_nm = np.array(mpp) * _NM_PER_UM
        centre_nm = np.array(slide.centre_offset_nm or (0, 0))
        return cls(centre_nm - pixel_nm * (slide.width, slide.height) / 2, pixel_nm)

    def to_level0(self, nanometres: Points) -> Points:
        return (nanometres - self.corner_nm) / self.pixel_nm

    def from_level0(self, points: Points) -> Points:
        return points * self.pixel_nm + self.corner_nm


def _read(annotation: Annotation) -> None:
    """Read shapes in the slide's pixels; with no slide, in µm from the centre of the glass."""
    frame, annotation.in_pixels = _Frame.of(annotation.slide), annotation.slide is not None
    for number, state in enumerate(records(annotation.path, "ndpviewstate"), 1):
        title = tidy(state.findtext("title"))
        reference = refer("annotation", state.get("id", number), title)
        with annotation.reading(reference):
            drawing = state.find("annotation")
            if drawing is None:
                raise ShapeError("a saved view has no shape")
            unit = tidy(state.findtext("coordformat")) or "nanometers"
            if unit.lower() != "nanometers":
                raise ValueError(f"its coordinates are in {unit}, not nanometers")
            colour = parse_colour(drawing.get("color"))
            shape = Shape(_geometry(drawing, frame), title, colour, reference=reference)
            annotation.shapes.append(shape)


def _geometry(drawing: Element, frame: _Frame) -> BaseGeometry:
    def pairs(*tags: tuple[str, str]) -> Points:
        return parse_vertices((drawing.findtext(x), drawing.findtext(y)) for x, y in tags)

    match kind := drawing.get("type", "").lower():
        case "pin":
            return shapely.Point(frame.to_level0(pairs(("x", "y")))[0])
        case "circle":
            centre, radius = pairs(("x", "y"), ("radius", "radius"))
            return enclosed(ellipse(frame.to_level0(np.array([centre - radius, centre + radius]))))
        case "linearmeasure" | "pointer":
            raise ShapeError("a ruler or an arrow has no area")
        case _ if drawing.find("pointlist") is None:
            raise ShapeError(f"shapes of type {kind!r} are not known")
    points = ((point.findtext("x"), point.findtext("y")) for point in drawing.iter("point"))
    joined = open_line if tidy(drawing.findtext("closed")) == "0" else enclosed
    return joined(frame.to_level0(parse_vertices(points)))


def write_ndpa(path: Path, shapes: Sequence[Shape], slide: Slide) -> None:
    """Write outlines, lines and pins. A slide from another scanner is centred on the glass."""
    with drafting(path) as draft, draft.open("w", encoding="utf-8") as file:
        file.write('<?xml version="1.0" encoding="utf-8" standalone="yes"?>\n<annotations>\n')
        file.writelines(_view_states(shapes, _Frame.of(slide)))
        file.write("</annotations>\n")


def _view_states(shapes: Sequence[Shape], frame: _Frame) -> Iterator[str]:
    pixels = np.array([shape.geometry for shape in shapes], dtype=object)
    on_glass = rounded(shapely.transform(pixels, frame.from_level0).tolist(), decimals=0)
    parts, owners = shapely.get_parts(on_glass, return_index=True)
    for number, (part, owner) in enumerate(zip(parts, owners, strict=True), 1):
        if part.is_empty:
            continue
        shape, closed = shapes[owner], isinstance(part, shapely.Polygon)
        path = keyhole_outline(part) if closed else shapely.get_coordinates(part)
        vertices = path.astype(np.int64).tolist()
        x, y = vertices[0]
        if isinstance(part, shapely.Point):
            kind, tool = "pin", "AnnotatePin"
            content = f"<x>{x}</x><y>{y}</y><icon>pinred</icon><stricon>iconpinred</stricon>"
        else:
            kind, tool = "freehand", "AnnotateFreehand" if closed else "AnnotateFreehandLine"
            points = "".join(f"<point><x>{x}</x><y>{y}</y></point>\n" for x, y in vertices)
            content = (
                f"<measuretype>0</measuretype><closed>{closed:d}</closed>"
                f"<pointlist>\n{points}</pointlist>"
            )
        details = "; ".join(f"{name}: {value:g}" for name, value in shape.measurements.items())
        yield _VIEW_STATE.format(
            number=number,
            title=_text(shape.name or ""),
            details=_text(details),
            x=x,
            y=y,
            kind=kind,
            tool=tool,
            colour=_text(shape.colour or _DEFAULT_COLOUR),
            content=content,
        )


def _text(text: str) -> str:
    return escape(_NOT_IN_XML.sub(" ", text))


FORMAT = xml_format("ndpa", "NDP.view NDPA", (".ndpa",), "annotations", _read)
