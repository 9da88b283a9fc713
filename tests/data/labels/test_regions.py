from itertools import permutations

import numpy as np
import pytest
import shapely
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from pydantic import ValidationError

from steadyslide.core.errors import AnnotationError
from steadyslide.core.geometry import Box, Grid
from steadyslide.data.labels.base import OTHER, TARGET, UNLABELLED, LabelSource
from steadyslide.data.labels.regions import image_labels, region_of_interest
from steadyslide.io.annotations.geojson import write_geojson
from steadyslide.io.annotations.ndpa import write_ndpa
from steadyslide.io.annotations.reading import read_annotation
from steadyslide.io.annotations.shapes import Shape
from steadyslide.settings.labels import LabelSettings
from tests.io.annotations.files import (
    feature,
    freehand,
    geojson,
    labels_of,
    ndpa,
    slide_of,
    square,
    whole,
)

SLIDE = slide_of(100, 80)
LABELS = LabelSettings(
    target=["Tumor"], other=["stroma"], unlabelled=["fold"], reviewed=["seen"], ignore=["note"]
)


@pytest.fixture
def truth_of(saved):
    return lambda *features, labels=LABELS: labels_of(saved(geojson(*features)), SLIDE, labels)


def census(truth):
    codes = whole(truth, SLIDE)
    return (codes == TARGET).sum(), (codes == UNLABELLED).sum()


@pytest.mark.parametrize("name", ["EPITHELIUM", " tumor ", "Tumor: Positive", None])
def test_what_means_the_target(truth_of, name):
    assert census(truth_of(feature(square(10, 10, 20), name=name))) == (400, 0)


def test_nested_outlines_alternate_in_any_order(truth_of):
    nested = [
        feature(square(0, 0, 50), name="stroma"),
        feature(square(5, 5, 30), name="Tumor"),
        feature(square(10, 10, 20), name="other"),
        feature(square(15, 15, 5), name="Tumor"),
    ]
    assert {census(truth_of(*order)) for order in permutations(nested)} == {(900 - 400 + 25, 0)}


def test_an_island_in_a_hole_and_an_overlap_within_a_class(truth_of):
    ring = feature(square(0, 0, 30), square(5, 5, 20))
    truth = truth_of(feature(square(10, 10, 5)), ring, feature(square(25, 0, 10)))
    assert census(truth) == (500 + 25 + 50, 0)


def test_unlabelled_covers_even_a_smaller_outline(truth_of):
    truth = truth_of(feature(square(0, 0, 20), name="fold"), feature(square(15, 0, 10)))
    assert census(truth) == (50, 400)


def test_outside_the_reviewed_region_all_is_unlabelled(truth_of):
    truth = truth_of(feature(square(0, 0, 20), name="seen"), feature(square(15, 0, 10)))
    assert census(truth) == (50, 8000 - 400)


def test_unknown_names_are_listed_and_left_out(truth_of):
    shapes = [feature(square(0, 0, 5), name="Necrosis"), feature(square(9, 9, 9), name="note")]
    truth = truth_of(*shapes, feature((3, 3), kind="Point", name="a pin"))
    assert (truth.unknown_names, census(truth)) == (["Necrosis"], (0, 25))
    starred = truth_of(*shapes, labels=LabelSettings(target=["*"], ignore=["note"]))
    assert (starred.unknown_names, census(starred)) == ([], (25, 0))


def test_a_colour_decides_where_the_title_does_not(saved):
    text = ndpa(
        freehand(square(0, 0, 1000), colour="#00FF00"),
        freehand(square(2000, 0, 2000), colour="#00ff00", title="7a"),
        freehand(square(5000, 0, 3000), colour="#00ff00", title="epithelium"),
        freehand(square(9000, 0, 4000), colour="#0000ff"),
    )
    truth = labels_of(saved(text), SLIDE, LabelSettings(unlabelled=["#00ff00"]))
    assert census(truth) == (36 + 64, 4 + 16)


def test_detections_alone_are_not_a_slide_with_no_target(truth_of):
    cell = feature(square(0, 0, 5), name="Tumor", objectType="cell")
    assert census(truth_of(cell, feature(square(9, 9, 2)))) == (4, 0)
    assert census(truth_of()) == (0, 0)
    with pytest.raises(AnnotationError, match="no drawn outline"):
        truth_of(cell)


def test_outlines_off_the_slide_are_named_but_overhanging_ones_are_not(truth_of):
    truth = truth_of(
        feature(square(-5, 10, 20)),
        feature(square(-500, -500, 2000), name="seen"),
        feature(square(95, 10, 20)),
        feature(square(500, 0, 20), name="stroma"),
    )
    assert sorted(truth.outside) == ["feature 3", "feature 4 (stroma)"]


def test_beyond_the_slide_is_unlabelled(truth_of):
    codes = truth_of(feature(square(-9, -9, 200), name="Tumor")).window(
        Grid(34, 27, 3, 3), Box(-1, 25, 36, 4)
    )
    expected = np.full((4, 36), UNLABELLED)
    expected[:2, 1:34] = TARGET
    assert (codes == expected).all()


def test_sparse_outlines_label_nothing_around_them_but_a_reviewed_region(truth_of):
    sparse = LABELS.overridden({"sparse": True})
    examples = [feature(square(0, 0, 10), name="Tumor"), feature(square(20, 0, 5), name="stroma")]
    assert census(truth_of(*examples, labels=sparse)) == (100, 8000 - 125)
    box = square(0, 0, 40)
    assert census(truth_of(*examples, feature(box), labels=sparse)) == (100, 8000 - 125)
    assert census(truth_of(*examples, feature(box, name="seen"), labels=sparse)) == (100, 6400)


@pytest.mark.parametrize(("other", "unlabelled"), [([1], 8000 - 125), ([0, 1], 0)])
def test_the_background_of_a_sparse_mask_is_unlabelled_unless_listed(tmp_path, other, unlabelled):
    mask = np.zeros((80, 100), np.uint8)
    mask[:10, :10], mask[:5, 20:25] = 2, 1
    Image.fromarray(mask).save(tmp_path / "a.png")
    labels = LabelSettings(target=[2], other=other, sparse=True)
    assert census(labels_of(tmp_path / "a.png", SLIDE, labels)) == (100, unlabelled)


def test_other_as_unlabelled_points_to_sparse():
    with pytest.raises(ValidationError, match=r"labels\.sparse: true"):
        LabelSettings(unlabelled=["Other"])


def test_a_region_is_every_outline(saved):
    path = saved(geojson(feature(square(0, 0, 9), name="other"), feature(square(20, 0, 2))))
    assert census(region_of_interest(path, SLIDE)) == (85, 0)
    with pytest.raises(AnnotationError, match="no drawn outline"):
        region_of_interest(saved(geojson()), SLIDE)
    with pytest.raises(AnnotationError, match=r"outside slide\.svs: feature 1"):
        region_of_interest(saved(geojson(feature(square(200, 0, 9)))), SLIDE)


def test_labels_of_whole_images():
    found = [
        image_labels(LabelSource(SLIDE, LABELS, label=label))
        for label in ("TUMOR", "Other", "fold", "idc")
    ]
    assert [labels.image_class for labels in found] == [TARGET, OTHER, UNLABELLED, UNLABELLED]
    assert [labels.unknown_names for labels in found] == [[], [], [], ["idc"]]


@pytest.mark.parametrize(
    "clash", [{"other": ["Epithelium"]}, {"target": [2], "ignore": ["2"]}], ids=str
)
def test_no_name_has_two_meanings(clash):
    with pytest.raises(ValidationError, match="means both target and"):
        LabelSettings(**clash)


@pytest.mark.parametrize("write", [write_geojson, write_ndpa])
@given(seed=st.integers(0, 999))
def test_a_result_with_holes_and_islands_reads_back(tmp_path_factory, write, seed):
    mask = np.random.default_rng(seed).random((16, 16)) < 0.65
    rows, columns = np.nonzero(mask)
    area = shapely.union_all(shapely.box(columns * 5, rows * 5, columns * 5 + 5, rows * 5 + 5))
    slide = slide_of(80, 80, mpp=(0.4567, 0.4541), bounds_origin=(7, 9))
    path = tmp_path_factory.getbasetemp() / "result"
    write(path, [Shape(part, "epithelium") for part in shapely.get_parts(area)], slide)
    back = shapely.union_all([shape.geometry for shape in read_annotation(path, slide).shapes])
    assert (back & area).area / (back | area).area > 0.999
    assert (whole(labels_of(path, slide, LABELS), slide, scale=5) == mask).all()


def test_a_result_is_corrected_by_drawing_over_it(tmp_path):
    path = tmp_path / "regions.ndpa"
    ring = shapely.Polygon(square(20, 10, 60), [square(50, 40, 10)])
    write_ndpa(path, [Shape(ring, "epithelium")], SLIDE)
    fill_hole = freehand(square(-500, -500, 6000))
    cut_out = freehand(square(-10_000, -10_000, 2000), title="other")
    path.write_text(
        path.read_text().replace("</annotations>", f"{fill_hole}{cut_out}</annotations>")
    )
    assert census(labels_of(path, SLIDE, LabelSettings())) == (3600 - 16, 0)
