import math
import xml.etree.ElementTree as ET

import numpy as np
import pytest
import shapely

from steadyslide.core.errors import AnnotationError
from steadyslide.data.demo.ndpi import write_ndpi
from steadyslide.data.labels.description import describe_annotation
from steadyslide.io.annotations.ndpa import write_ndpa
from steadyslide.io.annotations.reading import read_annotation
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.slides.slide import open_slide
from tests.io.annotations.files import freehand, ndpa, slide_of, square, view_state


@pytest.fixture
def ndpi(tmp_path):
    path = tmp_path / "x.ndpi"
    write_ndpi(path, np.full((256, 512, 3), 200, np.uint8), 0.5, (3_000_000, -1_000_000))
    return path


@pytest.mark.parametrize("mpp_in_manifest", [None, 0.46])
def test_nanometres_count_from_the_centre_of_the_glass(saved, ndpi, mpp_in_manifest):
    path = saved(ndpa(freehand(square(3_000_000, -1_000_000, 10_000), title=" Épithélium ")))
    with open_slide(ndpi, mpp_in_manifest) as slide:
        (shape,) = read_annotation(path, slide).shapes
    assert shape.geometry.bounds == pytest.approx((256, 128, 276, 148))
    assert (shape.name, shape.colour) == ("Épithélium", "#ff0000")


def test_written_nanometres_count_from_there_too(tmp_path, ndpi):
    with open_slide(ndpi) as slide:
        write_ndpa(tmp_path / "out", [Shape(shapely.Polygon(square(256, 128, 20)))], slide)
    points = ET.parse(tmp_path / "out").iterfind("ndpviewstate/annotation/pointlist/point")
    written = [(int(point.findtext("x")), int(point.findtext("y"))) for point in points]
    assert written == square(3_000_000, -1_000_000, 10_000)


def test_a_circle_is_an_ellipse_in_oblong_pixels(saved):
    path = saved(ndpa(view_state("<x>0</x><y>0</y><radius>5000</radius>", kind="circle")))
    (shape,) = read_annotation(path, slide_of(mpp=(0.25, 0.5))).shapes
    assert shape.geometry.bounds == pytest.approx((30, 30, 70, 50))
    assert shape.geometry.area == pytest.approx(math.pi * 20 * 10, rel=0.001)


def test_pins_are_points_and_lines_are_skipped(saved):
    path = saved(
        ndpa(
            view_state("<x>500</x><y>-500</y>", "cell", "pin"),
            freehand(square(0, 0, 5000), closed=0, title="margin"),
            view_state("<x1>0</x1><y1>0</y1><x2>9</x2><y2>9</y2>", "depth", "linearmeasure"),
        )
    )
    annotation = read_annotation(path, slide_of())
    assert [shape.geometry for shape in annotation.shapes] == [shapely.Point(51, 39)]
    assert [entry.shape for entry in annotation.skipped] == [
        "annotation 2 (margin)",
        "annotation 3 (depth)",
    ]


def test_other_units_are_refused(saved):
    path = saved(ndpa(freehand(square(0, 0, 9))).replace("nanometers", "pixels"))
    with pytest.raises(AnnotationError, match="in pixels, not nanometers"):
        read_annotation(path, slide_of())


def test_without_its_slide_it_has_classes_but_no_area(saved):
    classes = describe_annotation(saved(ndpa(freehand(square(0, 0, 9), title="a"))), None)[
        "classes"
    ]
    assert (classes["a"]["shapes"], classes["a"]["area_px"]) == (1, None)


def test_names_stay_text_and_parts_become_shapes(tmp_path):
    name, slide = '<b>&"a"\x07b', slide_of()
    two = shapely.MultiPolygon([shapely.box(0, 0, 5, 5), shapely.box(10, 0, 12, 2)])
    shapes = [Shape(two, name), Shape(shapely.MultiPoint([(1, 2), (3, 4)]), "cell")]
    write_ndpa(tmp_path / "out", shapes, slide)
    back = read_annotation(tmp_path / "out", slide).shapes
    assert [(shape.name, shape.geometry.bounds) for shape in back] == [
        ('<b>&"a" b', (0, 0, 5, 5)),
        ('<b>&"a" b', (10, 0, 12, 2)),
        ("cell", (1, 2, 1, 2)),
        ("cell", (3, 4, 3, 4)),
    ]
