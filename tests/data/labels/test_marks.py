"""Unclassified boxes, and detections."""

import pytest

from steadyslide.core.errors import AnnotationError
from steadyslide.data.labels.base import OTHER, TARGET, UNLABELLED
from steadyslide.data.labels.description import describe_annotation
from steadyslide.data.labels.regions import object_labels, region_labels
from steadyslide.settings.labels import LabelSettings
from tests.io.annotations import files
from tests.io.annotations.files import feature, geojson, labels_of, slide_of, square, whole

SLIDE = slide_of(100, 80, mpp=(1, 1))
ONE = LabelSettings(name="tumor", other=["stroma"], reviewed=["seen"], ignore=["note"])
SEVERAL = LabelSettings(classes={"tumor": [], "necrosis": []})
ANY = LabelSettings(name="tumor", target=["*"])

BOX, WORK = square(0, 0, 40), square(10, 10, 10)
TUMOR = feature(WORK, name="Tumor")
IMAGE = feature([(0, 0), (100, 0), (100, 80), (0, 80)])
FREEHAND = [(0, 0), (60, 0), (60, 20), (40, 20), (40, 40), (0, 40)]  # 2,000 px


@pytest.fixture
def census(saved):
    def count(*features, labels=ONE, objects=False, slide=SLIDE):
        content = features[0] if isinstance(features[0], str) else geojson(*features)
        truth = labels_of(
            saved(content), slide, labels, object_labels if objects else region_labels
        )
        assert not truth.unknown_names
        return tuple((whole(truth, slide) == code).sum() for code in (TARGET, OTHER, UNLABELLED))

    return count


def cells(name=None, kind="detection", y=2):
    """Return six of 16 px each, in a row."""
    return [feature(square(2 + 6 * n, y, 4), name=name, objectType=kind) for n in range(6)]


def in_nanometres(outline):
    return [(1000 * (x - 50), 1000 * (y - 40)) for x, y in outline]


FORMATS = {
    "geojson": geojson(feature(BOX), TUMOR),
    "ndpa": files.ndpa(
        files.freehand(in_nanometres(BOX)), files.freehand(in_nanometres(WORK), title="Tumor")
    ),
    "asap": files.asap(files.asap_shape(BOX, kind="Rectangle"), files.asap_shape(WORK, "Tumor")),
    "imagescope": files.imagescope(
        files.layer(files.region(BOX, kind=1)), files.layer(files.region(WORK), name="Tumor")
    ),
}


@pytest.mark.parametrize("labels", [ONE, SEVERAL, ANY], ids=["one", "several", "any"])
@pytest.mark.parametrize("kind", FORMATS)
def test_a_box_around_the_work_is_the_reviewed_region(saved, census, kind, labels):
    assert census(FORMATS[kind], labels=labels) == (100, 1500, 6400)
    described = describe_annotation(saved(FORMATS[kind]), SLIDE)
    assert (list(described["classes"]), len(described["reviewed"])) == (["Tumor"], 1)


CASES = {
    "the whole image": ([IMAGE, TUMOR], (100, 7900, 0)),
    "the whole image alone": ([IMAGE], (0, 8000, 0)),
    "rotated": ([feature([(15.2, 0), (30.2, 15), (15.2, 30), (0.2, 15)]), TUMOR], (100, 350, 7550)),
    "overhung": ([feature(square(0, 0, 18)), TUMOR], (64, 260, 7676)),
    "around untitled work": ([feature(BOX), feature(WORK)], (100, 1500, 6400)),
    "with an empty one": ([feature(BOX), TUMOR, feature(square(50, 0, 10))], (100, 1600, 6300)),
    "merged": (
        [feature([[BOX], [square(50, 0, 10)]], kind="MultiPolygon"), TUMOR],
        (100, 1600, 6300),
    ),
    "in the whole image": ([IMAGE, feature(BOX), TUMOR], (100, 1500, 6400)),
    "around a reviewed one": ([IMAGE, feature(BOX, name="seen"), TUMOR], (100, 1500, 6400)),
    "alone": ([feature(BOX)], (1600, 6400, 0)),
    "beside the work": ([feature(square(50, 0, 20)), TUMOR], (500, 7500, 0)),
    "within an outline": ([feature(BOX, name="stroma"), feature(WORK)], (100, 7900, 0)),
    "around a note": ([feature(BOX), feature(WORK, name="note")], (1600, 6400, 0)),
    "no rectangle": ([feature(FREEHAND), feature(WORK, name="stroma")], (1900, 6100, 0)),
}


@pytest.mark.parametrize("case", CASES)
def test_which_unclassified_rectangles_are_reviewed_regions(census, case):
    features, expected = CASES[case]
    assert census(*features) == expected


def test_the_whole_image_is_the_scanned_bounds_and_a_listed_colour_is_a_class(census):
    bounded = slide_of(100, 80, bounds_origin=(50, 30), bounds_size=(40, 40))
    assert census(feature(BOX), slide=bounded) == (0, 1600, 6400)
    red = LabelSettings(target=["#ff0000"], other=["stroma"])
    cut_out = feature(WORK, name="stroma")
    assert census(feature(BOX, color=[255, 0, 0]), cut_out, labels=red) == (1500, 6500, 0)


@pytest.mark.parametrize("labels", [ONE, ANY], ids=["one", "any"])
@pytest.mark.parametrize("kind", ["detection", "cell", "tile"])
@pytest.mark.parametrize("name", ["Tumor", "Stroma", "Positive", None])
def test_detections_leave_drawn_regions_as_they_are(census, name, kind, labels):
    region, stray = feature(BOX, name="Tumor"), cells(name, kind, y=60)[:2]
    assert census(region, *cells(name, kind), *stray, labels=labels) == (1600, 6400, 0)


def test_detected_objects_are_not_learnt_as_other_where_regions_are_labelled(census):
    with pytest.raises(
        AnnotationError, match=r"6 detections of the target.*post_processing\.objects"
    ):
        census(*cells("tumor"), TUMOR)
    for elsewhere in ([], [feature(square(50, 50, 9), name="tumor")]):
        with pytest.raises(AnnotationError, match="no drawn outline of a class"):
            census(feature(BOX), *cells("Positive", "cell"), *elsewhere)


def test_a_detected_object_has_its_class_and_a_cell_is_its_nucleus(census):
    nucleus = {"nucleusGeometry": feature(square(62, 62, 3))["geometry"]}
    cell = feature(square(60, 60, 9), name="Tumor: Positive", objectType="cell") | nucleus
    others = [*cells("stroma", y=30), *cells("tumor", "tile", y=40)]
    assert census(*cells("tumor"), cell, TUMOR, *others, objects=True)[0] == 96 + 9 + 100


@pytest.mark.parametrize(
    ("parent", "area"),
    [(feature(BOX), 1600), (feature(FREEHAND), 2000), (feature(FREEHAND, name="Region*"), 2000)],
)
def test_the_parent_of_detected_objects_is_the_reviewed_region(census, parent, area):
    expected = 96, area - 96, 8000 - area
    assert census(parent, *cells("tumor"), labels=ANY, objects=True) == expected


def test_cells_in_a_drawn_object_are_no_objects(census):
    everywhere = *cells("Positive", "cell"), *cells(None, "cell", y=60)
    gland = feature(BOX, name="tumor")
    assert census(gland, *everywhere, labels=ANY, objects=True) == (1600, 6400, 0)


def test_objects_that_could_be_read_in_two_ways_are_refused(census):
    with pytest.raises(AnnotationError, match=r"feature 1 \(tumor\) holds 6 detections"):
        census(feature(BOX, name="tumor"), *cells("tumor"), objects=True)
    with pytest.raises(AnnotationError, match="detections without a class"):
        census(*cells(), TUMOR, objects=True)
    assert census(*cells(), TUMOR, labels=ANY, objects=True) == (196, 7804, 0)
