import json
import math

import pytest
import shapely

from steadyslide.data.labels.description import describe_annotation
from steadyslide.io.annotations.geojson import write_geojson
from steadyslide.io.annotations.reading import read_annotation
from steadyslide.io.annotations.shapes import Shape
from tests.io.annotations.files import feature, geojson, slide_of, square

RING = square(10, 10, 20)


@pytest.mark.parametrize(
    "wrap",
    [
        lambda one: one,
        lambda one: [one],
        lambda one: {"type": "FeatureCollection", "features": [one]},
        lambda one: one["geometry"],
        lambda one: {"geometry": None, "properties": {"objectType": "root", "childObjects": [one]}},
    ],
    ids=["feature", "list", "collection", "geometry", "hierarchy"],
)
def test_every_top_level_keeps_its_hole(saved, wrap):
    path = saved(json.dumps(wrap(feature(RING, square(15, 15, 5)))))
    assert [shape.geometry.area for shape in read_annotation(path, None).shapes] == [375]


@pytest.mark.parametrize(
    ("classification", "colour"),
    [
        ({"name": "Tumor: Positive", "colorRGB": -3670016}, "#c80000"),
        ({"name": "Positive", "colorRGB": 255, "parentClass": {"name": "Tumor"}}, "#0000ff"),
        ({"names": ["Tumor", "Positive"], "color": [1, 2, 3]}, "#010203"),
        ({"name": "Tumor: Positive", "color": [1.0, "2", 3]}, "#010203"),
        ("Tumor: Positive", None),
    ],
)
def test_derived_classes_of_every_version(saved, classification, colour):
    path = saved(geojson(feature(RING, classification=classification)))
    (shape,) = read_annotation(path, None).shapes
    assert (shape.name, shape.aliases, shape.colour) == ("Tumor: Positive", ("Tumor",), colour)


@pytest.mark.parametrize(
    "detection",
    [
        feature(RING, name="Tumor") | {"id": "PathCellObject"},
        feature(RING, name="Tumor", object_type="detection"),
        feature(RING, name="Tumor", objectType="tile"),
        feature(RING, name="Tumor", objectType="tmaCore"),
    ],
)
def test_detections_are_not_drawn_regions(saved, detection):
    path = saved(geojson(detection, feature(square(0, 0, 2), name="Tumor")))
    described = describe_annotation(path, None)
    assert described["classes"]["Tumor"]["area_px"] == 4
    assert len(described["skipped"]) == 1


@pytest.mark.parametrize(
    ("odd", "shapes"),
    [
        (feature([(0, 0), (5, 5)], name="Odd"), 0),
        (feature(RING) | {"properties": {"name": "Odd"}}, 1),
        (feature(RING, name="Odd", measurements={"a": math.nan, "b": "NaN"}), 1),
        (feature(RING, name="Odd", measurements=[{"name": "a", "value": "NaN"}]), 1),
    ],
    ids=["two points", "unclassified", "NaN", "listed NaN"],
)
def test_an_odd_shape_gets_one_warning_that_names_it(saved, caplog, odd, shapes):
    described = describe_annotation(saved(geojson(feature(RING, name="Tumor"), odd)), None)
    assert sum(entry["shapes"] for entry in described["classes"].values()) == 1 + shapes
    (warning,) = caplog.messages
    assert "feature 2 (Odd)" in warning


@pytest.mark.parametrize(
    ("properties", "name", "colour"),
    [
        ({"label": "Tumor", "group": "Other"}, "Tumor", None),
        ({"label": {"value": "Tumor"}, "lineColor": "rgb(255, 0, 16)"}, "Tumor", "#ff0010"),
        ({"label": {"value": ""}, "group": "Tumor", "lineColor": "#FF0010"}, "Tumor", "#ff0010"),
        ({"classification": "Tumor", "label": 7}, "Tumor", None),
    ],
)
def test_classes_of_the_digital_slide_archive(saved, properties, name, colour):
    (shape,) = read_annotation(saved(geojson(feature(RING, **properties))), None).shapes
    assert (shape.name, shape.aliases, shape.colour) == (name, (), colour)


def test_the_digital_slide_archives_ellipse_fills_its_rectangle(saved):
    tilted = [(0, 0, 0), (40, 30, 0), (34, 38, 0), (-6, 8, 0)]
    (shape,) = read_annotation(saved(geojson(feature(tilted, type="ellipse"))), None).shapes
    assert shape.geometry.area == pytest.approx(math.pi * 25 * 5, rel=0.001)
    assert shape.geometry.within(shapely.Polygon(tilted).buffer(1e-6))


def test_many_cells_keep_their_order_nuclei_and_repairs(saved):
    cells = [feature(square(n, 0, 4), name=f"c{n % 3}", objectType="cell") for n in range(2500)]
    cells[1200] = feature([(0, 0), (4, 4), (4, 0), (0, 4)], name="crossed")
    cells[2400]["nucleusGeometry"] = feature(square(2401, 1, 2))["geometry"]
    shapes = read_annotation(saved(geojson(*cells)), None).shapes
    assert [(n, one.nucleus.area) for n, one in enumerate(shapes) if one.nucleus] == [(2400, 4)]
    assert shapes.pop(1200).geometry.area == 8
    expected = [(n, f"c{n % 3}") for n in range(2500) if n != 1200]
    assert [(one.geometry.bounds[0], one.name) for one in shapes] == expected


def test_overlapping_and_collapsed_parts_count_once(saved):
    parts = [[square(0, 0, 10)], [square(5, 0, 10)], [[(0, 0), (1, 1), (0, 0)]]]
    (shape,) = read_annotation(saved(geojson(feature(parts, kind="MultiPolygon"))), None).shapes
    assert shape.geometry.area == 150


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_accents_survive(saved, encoding):
    text = json.dumps(feature(RING, name="Épithélium"), ensure_ascii=False)
    assert read_annotation(saved(text.encode(encoding)), None).shapes[0].name == "Épithélium"


def test_an_accent_is_the_same_composed_or_not(saved):
    path = saved(geojson(feature(RING, name="\u00e9"), feature(RING, name="e\u0301")))
    assert list(describe_annotation(path, None)["classes"]) == ["é"]


def test_bounds_shift_coordinates_in_and_out(saved, tmp_path):
    slide = slide_of(5000, 5000, bounds_origin=(1000, 2000))
    shapes = read_annotation(saved(geojson(feature(RING))), slide).shapes
    assert shapes[0].geometry.bounds == (1010, 2010, 1030, 2030)
    write_geojson(tmp_path / "out", shapes, slide)
    assert shapely.from_geojson((tmp_path / "out").read_text()).bounds == (10, 10, 30, 30)


def test_written_as_qupath_imports_it(tmp_path):
    shapes = [
        Shape(shapely.Point(1.23456, 7.1), "CD3", None, {"a": 1.5, "b": math.nan}, True),
        Shape(shapely.box(0, 0, 0.001, 0.001), "too small to write"),
    ]
    write_geojson(tmp_path / "out", shapes, slide_of())
    assert json.loads((tmp_path / "out").read_text())["features"] == [
        {
            "type": "Feature",
            "geometry": {"type": "Point", "coordinates": [1.23, 7.1]},
            "properties": {
                "objectType": "detection",
                "classification": {"name": "CD3", "color": [0, 200, 0]},
                "measurements": {"a": 1.5},
            },
        }
    ]


@pytest.mark.parametrize(
    "outline",
    [
        [(0, 0), (5, 0), (5, 5), (10, 5), (10, 10), (5, 10), (5, 5), (0, 5)],
        [(0, 0), (5, 0), (5.001, 4.999), (10, 5), (10, 10), (5, 10), (4.999, 5.001), (0, 5)],
    ],
    ids=["touching", "touching once rounded"],
)
def test_blocks_that_touch_at_a_corner_are_written_valid(tmp_path, outline):
    write_geojson(tmp_path / "out", [Shape(shapely.Polygon(outline))], slide_of())
    (written,) = shapely.from_geojson((tmp_path / "out").read_text()).geoms
    assert written.is_valid
    assert written.area == 50
