import json
import math

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st

from steadyslide import align
from steadyslide.data.labels.base import OTHER, TARGET, UNLABELLED
from steadyslide.io.annotations.drawing import Stroke, read_drawing, visible_shapes, write_drawing
from steadyslide.io.annotations.reading import read_annotation
from steadyslide.io.manifests.draft import draft_manifest
from steadyslide.io.slides.slide import open_slide
from steadyslide.settings.labels import LabelSettings
from tests.data.alignment.made import tissue, write_png
from tests.io.annotations.files import feature, geojson, labels_of, slide_of, square, whole


def brush(name, *points, radius=5, **more):
    return Stroke(
        id="x", name=name, colour=name and "#102030", points=points, radius=radius, **more
    )


def polygon(name, points):
    return brush(name, *points, radius=None)


def areas(*strokes):
    return [(shape.name, shape.geometry.area) for shape in visible_shapes(strokes, slide_of())]


def test_a_dab_is_a_disc_and_a_drag_has_round_ends():
    assert areas(brush("a", (20, 20))) == [("a", pytest.approx(25 * math.pi, 0.02))]
    assert areas(brush("a", (20, 20), (60, 20))) == [("a", pytest.approx(25 * math.pi + 400, 0.01))]


def test_later_strokes_cover_earlier_ones_and_the_slides_edge_cuts_them():
    first, second = polygon("a", square(-10, 0, 30)), polygon("b", square(10, 0, 20))
    assert areas(first, second) == [("a", 400), ("b", 400)]
    assert areas(second, first) == [("b", 200), ("a", 600)]
    assert areas(first, polygon(None, square(5, 5, 10))) == [("a", 500)]
    assert areas(first, second.model_copy(update={"undone": True})) == [("a", 600)]


def test_a_polygon_may_cross_itself_or_enclose_nothing():
    assert areas(polygon("a", [(0, 0), (10, 10), (10, 0), (0, 10)])) == [("a", 25), ("a", 25)]
    assert areas(polygon("a", [(0, 0), (5, 5), (9, 9)]), polygon("a", [(3, 3)])) == []


POINTS = st.lists(st.tuples(st.floats(-5, 105), st.floats(-5, 85)), min_size=1, max_size=4)


@given(st.lists(st.tuples(st.sampled_from(["a", "b", None]), POINTS), min_size=1, max_size=6))
def test_each_place_has_the_class_of_the_last_stroke_over_it(drawn):
    shapes = visible_shapes([brush(name, *points, radius=9) for name, points in drawn], slide_of())
    probes = shapely.points(np.mgrid[1:100:4, 1:80:4].reshape(2, -1).T)
    expected, found = np.full((2, len(probes)), None)
    is_clear = np.ones(len(probes), bool)
    for name, points in drawn:
        distance = shapely.distance(shapely.LineString([points[0], *points]), probes)
        expected[distance < 9], is_clear = name, is_clear & (abs(distance - 9) > 0.4)
    for shape in shapes:
        assert shape.geometry.is_valid
        found[shapely.contains(shape.geometry, probes)] = shape.name
    assert found[is_clear].tolist() == expected[is_clear].tolist()


STROKES = [polygon("Tumour é", square(30, 20, 10)), polygon("other", square(50, 20, 10))]


def test_the_file_is_qupaths_geojson_from_the_scanned_bounds(tmp_path):
    slide = slide_of(bounds_origin=(20, 10), bounds_size=(70, 60))
    write_drawing(path := tmp_path / "a.geojson", STROKES, slide)
    first, _ = json.loads(path.read_bytes())["features"]
    assert shapely.geometry.shape(first["geometry"]).bounds == (10, 10, 20, 20)
    assert first["properties"] == {
        "objectType": "annotation",
        "classification": {"name": "Tumour é", "color": [16, 32, 48]},
    }
    assert read_drawing(path, slide) == STROKES


@pytest.mark.parametrize("sparse", [False, True])
def test_the_rest_of_the_slide_is_unlabelled_even_among_complete_outlines(tmp_path, sparse):
    write_drawing(path := tmp_path / "a.geojson", STROKES, slide := slide_of())
    truth = labels_of(path, slide, LabelSettings(name="tumour É", sparse=sparse))
    codes, counts = np.unique(whole(truth, slide), return_counts=True)
    assert dict(zip(codes, counts, strict=True)) == {OTHER: 100, TARGET: 100, UNLABELLED: 7800}


def test_strokes_stay_sparse_when_they_are_carried_to_a_rescan(tmp_path):
    fixed = write_png(tmp_path / "a.png", pixels := tissue())
    moving = write_png(tmp_path / "b.png", pixels[:, ::-1])
    with open_slide(fixed) as slide:
        write_drawing(strokes := tmp_path / "a.geojson", STROKES, slide)
    align(fixed, moving, out=tmp_path / "out", annotation=strokes)
    assert read_annotation(tmp_path / "out" / "annotation.geojson", None).is_sparse


def test_only_an_unchanged_file_of_this_slide_is_the_viewers(tmp_path):
    write_drawing(path := tmp_path / "a.geojson", STROKES, slide := slide_of())
    text = path.read_text()
    assert read_drawing(path, slide_of(width=101)) is None
    path.write_text(json.dumps(json.loads(text), indent=2), newline="\r\n")
    assert read_drawing(path, slide) == STROKES
    for other in text.replace("other", "stroma", 1), text[:-9], geojson(), "[]", "", "3":
        path.write_text(other)
        assert read_drawing(path, slide) is None


def test_a_draft_pairs_strokes_with_a_slide_that_has_no_other_annotation(tmp_path):
    for name in "a.png", "b.png":
        with open_slide(write_png(tmp_path / name, tissue(size=(100, 80)))) as slide:
            write_drawing(tmp_path / f"{name}.strokes.geojson", STROKES, slide)
    (tmp_path / "b.json").write_text(geojson(feature(square(0, 0, 9))))
    rows = draft_manifest(tmp_path).rows
    assert [row["annotation"] for row in rows] == ["a.png.strokes.geojson", "b.json"]
