import math

import pytest

from steadyslide.io.annotations.reading import read_annotation
from tests.io.annotations.files import imagescope, layer, region, square


@pytest.fixture
def read(saved):
    return lambda *layers: read_annotation(saved(imagescope(*layers)), None)


def areas(annotation):
    return sorted(shape.geometry.area for shape in annotation.shapes)


def test_a_negative_region_cuts_its_own_layer_only(read):
    cut = layer(region(square(10, 10, 5), negative=1), region(square(0, 0, 20)))
    assert areas(read(cut, layer(region(square(0, 0, 20))))) == [375, 400]


def test_an_island_in_a_negative_region_stays(read):
    nested = [region(square(n, n, 20 - 2 * n), negative=n % 2) for n in range(4)]
    assert areas(read(layer(*nested))) == [16**2 - 14**2, 20**2 - 18**2]


def test_a_negative_region_that_cuts_nothing_is_reported(read):
    annotation = read(layer(region(square(0, 0, 5)), region(square(9, 9, 5), negative=1)))
    assert [entry.shape for entry in annotation.skipped] == ["layer 1 region 2"]


@pytest.mark.parametrize(
    ("kind", "vertices", "area"),
    [
        (1, [(0, 0), (40, 20)], 800),
        (1, [(0, 0), (40, 0), (0, 20), (40, 20)], 800),
        (1, [(0, 0), (40, 0), (40, 20), (20, 10), (0, 20)], 600),
        (2, [(40, 20), (0, 0)], math.pi * 200),
        (2, [(20, 0), (40, 10), (20, 20), (0, 10)], math.pi * 200),
    ],
)
def test_rectangles_and_ellipses(read, kind, vertices, area):
    assert areas(read(layer(region(vertices, kind)))) == [pytest.approx(area, rel=0.001)]


def test_strokes_whose_ends_meet_are_one_outline(read):
    top, right = [(0, 0), (490, 0)], [(500, 500), (500, 0)]
    rest = [(500, 500), (0, 500), (0, 20)]
    assert areas(read(layer(region(top), region(rest), region(right)))) == [250_000]


def test_neighbouring_outlines_are_not_taken_for_strokes(read):
    column = [region(square(0, 100 * n, 100)) for n in range(3)]
    assert areas(read(layer(*column))) == [10_000] * 3


@pytest.mark.parametrize(
    ("details", "text", "name"),
    [
        ({"name": "Tumour"}, "ask again", "Tumour"),
        ({"name": "Layer 2"}, "Tumour", "Tumour"),
        ({"attribute": '<Attribute Name="Description" Value="Tumour"/>'}, "", "Tumour"),
        ({"attribute": '<Attribute Name="Tumour" Value=""/>'}, "", "Tumour"),
        ({"attribute": '<Attribute Name="Description" Value=""/>'}, "null", None),
    ],
)
def test_where_the_class_comes_from(read, details, text, name):
    (shape,) = read(layer(region(square(0, 0, 9), text=text), colour=65535, **details)).shapes
    assert (shape.name, shape.colour) == (name, "#ffff00")


def test_halo_vertices(read):
    assert areas(read(layer(region(square(0, 0, 9), "Polygon")).replace("<Vertex", "<V"))) == [81]


def test_halos_open_stroke_is_not_closed(read):
    drawn = [region(square(0, 0, side), "Polygon") for side in (9, 5)]
    ends = [one.replace("Text=", f'HasEndcaps="{n}" Text=') for n, one in enumerate(drawn)]
    annotation = read(layer(*ends))
    assert (areas(annotation), len(annotation.skipped)) == ([81], 1)
