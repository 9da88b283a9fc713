from steadyslide.io.annotations.reading import read_annotation
from tests.io.annotations.files import asap, asap_shape, square


def test_vertices_go_by_their_order_and_may_have_decimal_commas(saved):
    shuffled = [(0, 0), ("10,5", 10), ("10,5", 0), (0, 10)]
    (shape,) = read_annotation(saved(asap(asap_shape(shuffled, order=[2, 10, 9, 11]))), None).shapes
    assert (shape.geometry.area, shape.name) == (105, None)


def test_a_group_is_the_class_and_its_parents_stand_in(saved):
    text = asap(asap_shape(square(0, 0, 9), "CIN3"), CIN3="lesion", lesion="all", all="None")
    (shape,) = read_annotation(saved(text), None).shapes
    assert (shape.name, shape.aliases) == ("CIN3", ("lesion", "all", "Annotation 0"))


def test_groups_that_contain_each_other_end(saved):
    (shape,) = read_annotation(saved(asap(asap_shape(square(0, 0, 9), "a"), a="a")), None).shapes
    assert shape.name == "a"


def test_only_closed_types_have_area(saved):
    kinds = ["Polygon", "Spline", "Rectangle", "PointSet", "Measurement", "None"]
    text = asap(*(asap_shape(square(0, 0, 3), kind=kind) for kind in kinds))
    annotation = read_annotation(saved(text), None)
    assert [shape.geometry.area for shape in annotation.shapes] == [9, 9, 9, 0]
    assert len(annotation.skipped) == 2
