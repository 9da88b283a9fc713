"""Annotation files as the viewers lay them out, written without the code under test."""

import json
from types import SimpleNamespace

from steadyslide.core.geometry import Box, Grid
from steadyslide.data.labels.base import LabelSource
from steadyslide.data.labels.regions import region_labels


def slide_of(width=100, height=80, mpp=(0.5, 0.5), bounds_origin=(0, 0), bounds_size=None):
    """Return what annotations need to know of a slide, at a size no test could afford to write."""
    return SimpleNamespace(
        path="slide.svs",
        width=width,
        height=height,
        box=Box(0, 0, width, height),
        mpp=mpp,
        require_mpp=lambda: mpp,
        bounds=Box(*bounds_origin, *(bounds_size or (width, height))),
        centre_offset_nm=None,
    )


def labels_of(path, slide, settings, read=region_labels):
    return read(LabelSource(slide, settings, path))


def whole(truth, slide, scale=1):
    grid = Grid(slide.width // scale, slide.height // scale, scale, scale)
    return truth.window(grid, grid.box)


def square(x, y, side):
    return [(x, y), (x + side, y), (x + side, y + side), (x, y + side)]


def feature(*rings, name=None, kind="Polygon", **properties):
    coordinates = [[*ring, ring[0]] for ring in rings] if kind == "Polygon" else rings[0]
    if name:
        properties["classification"] = {"name": name, "color": [200, 0, 0]}
    geometry = {"type": kind, "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": properties}


def geojson(*features):
    return json.dumps({"type": "FeatureCollection", "features": features})


def view_state(content, title="", kind="freehand", colour="#ff0000"):
    return (
        f"<ndpviewstate><title>{title}</title><coordformat>nanometers</coordformat><x>9</x><y>9</y>"
        f'<annotation type="{kind}" color="{colour}">{content}</annotation></ndpviewstate>\n'
    )


def freehand(nanometres, closed=1, **details):
    points = "".join(f"<point><x>{x}</x><y>{y}</y></point>" for x, y in nanometres)
    return view_state(f"<closed>{closed}</closed><pointlist>{points}</pointlist>", **details)


def ndpa(*states):
    return f'<?xml version="1.0" encoding="utf-8"?>\n<annotations>{"".join(states)}</annotations>'


def asap_shape(vertices, group="None", kind="Polygon", order=None):
    points = "".join(
        f'<Coordinate Order="{place}" X="{x}" Y="{y}"/>'
        for place, (x, y) in zip(order or range(len(vertices)), vertices, strict=True)
    )
    return (
        f'<Annotation Name="Annotation 0" Type="{kind}" PartOfGroup="{group}" Color="#F4FA58">'
        f"<Coordinates>{points}</Coordinates></Annotation>\n"
    )


def asap(*shapes, **parents):
    groups = "".join(f'<Group Name="{a}" PartOfGroup="{b}"/>' for a, b in parents.items())
    return (
        f"<ASAP_Annotations><Annotations>{''.join(shapes)}</Annotations>"
        f"<AnnotationGroups>{groups}</AnnotationGroups></ASAP_Annotations>"
    )


def region(vertices, kind=0, text="", negative=0):
    points = "".join(f'<Vertex X="{x}" Y="{y}" Z="0"/>' for x, y in vertices)
    return (
        f'<Region Type="{kind}" Text="{text}" NegativeROA="{negative}">'
        f"<Vertices>{points}</Vertices></Region>\n"
    )


def layer(*regions, name="", colour=65280, attribute=""):
    return (
        f'<Annotation Name="{name}" Type="4" LineColor="{colour}"><Attributes>{attribute}'
        f"</Attributes><Regions>{''.join(regions)}</Regions></Annotation>"
    )


def imagescope(*layers):
    return f'<Annotations MicronsPerPixel="0.25">{"".join(layers)}</Annotations>'
