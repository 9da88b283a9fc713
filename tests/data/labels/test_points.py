import json

import numpy as np
import pytest
import shapely
from PIL import Image

from steadyslide.core.errors import AnnotationError
from steadyslide.data.labels.base import UNLABELLED, LabelSource
from steadyslide.data.labels.points import point_labels
from steadyslide.io.slides.slide import open_slide
from steadyslide.settings.data import TileSettings
from steadyslide.settings.labels import LabelSettings
from tests.io.annotations.files import feature, geojson, square
from tests.models import dotted

LABELS = LabelSettings(name="mitosis", other=["look-alike"], reviewed=["field"])


@pytest.fixture
def slide(tmp_path):
    Image.new("RGB", (200, 100), "pink").save(tmp_path / "a.png")
    with open_slide(tmp_path / "a.png", 1) as opened:
        yield opened


def load_points(path, slide, settings, radius):
    return point_labels(LabelSource(slide, settings, path, tile=TileSettings(point_um=radius)))


def written(folder, *shapes):
    features = [
        {"geometry": shapely.geometry.mapping(geometry), "properties": {"classification": name}}
        for name, geometry in shapes
    ]
    (folder / "a.geojson").write_text(json.dumps(features))
    return folder / "a.geojson"


def test_points_and_the_centres_of_outlines_count_and_the_rest_keeps_its_meaning(tmp_path, slide):
    path = written(
        tmp_path,
        ("Mitosis", shapely.MultiPoint([(10, 20), (30, 40)])),
        ("mitosis", shapely.box(50, 50, 60, 70)),
        ("look-alike", shapely.Point(80, 20)),
        ("apoptosis", shapely.Point(100, 50)),
        ("field", shapely.box(0, 0, 150, 100)),
        ("mitosis", shapely.Point(260, 20)),
    )
    truth, grid = load_points(path, slide, LABELS, radius=4), slide.grid(1)
    assert truth.points[:, :2].tolist() == [[10, 20], [30, 40], [55, 60], [260, 20]]
    assert (truth.unknown_names, truth.outside) == (["apoptosis"], ["feature 6 (mitosis)"])
    codes = truth.window(grid, grid.box)
    assert (codes == 1).sum() == pytest.approx(3 * np.pi * 16, rel=0.1)
    assert (codes[20, 80], codes[50, 100], codes[50, 170]) == (0, UNLABELLED, UNLABELLED)


def test_each_dot_of_a_smaller_mask_is_one_point_also_on_a_blocks_border(
    tmp_path, slide, monkeypatch
):
    monkeypatch.setattr("steadyslide.data.labels.points._BLOCK", 16)
    mask = np.zeros((50, 100), np.uint8)
    mask[3, 4] = mask[14:18, 30:34] = 255
    Image.fromarray(mask).save(tmp_path / "dots.png")
    truth = load_points(tmp_path / "dots.png", slide, LABELS, radius=4)
    assert truth.points[:, :2].tolist() == [[9, 7], [64, 32]]


def test_numbered_dots_that_touch_at_a_slant_stay_two(tmp_path, slide):
    Image.fromarray(dotted([(50, 50), (57, 57)], 6, 200, 100)[1]).save(tmp_path / "dots.png")
    truth = load_points(tmp_path / "dots.png", slide, LabelSettings(target=["*"]), radius=4)
    assert np.abs(truth.points[:, :2] - [[50, 50], [57, 57]]).max() < 1


@pytest.mark.parametrize(
    ("shape", "message"),
    [
        ((None, shapely.box(0, 0, 190, 90)), "feature 1 is too large to be one object"),
        (("mitosis", shapely.LineString([(5, 5), (9, 9)])), "marks no object"),
    ],
)
def test_a_frame_is_no_object_and_lines_do_not_pass_for_none(tmp_path, slide, shape, message):
    with pytest.raises(AnnotationError, match=message):
        load_points(written(tmp_path, shape), slide, LABELS, 4)


def test_classified_cells_count_once_at_their_nucleus_and_others_not_at_all(tmp_path, slide):
    nucleus = {"nucleusGeometry": feature(square(10, 10, 4))["geometry"]}
    cells = [
        feature(square(10, 10, 12), name="mitosis", objectType="cell") | nucleus,
        feature(square(30, 10, 12), name="mitosis", objectType="cell"),
        feature((33, 13), kind="Point", name="mitosis"),
        feature(square(50, 10, 12), name="look-alike", objectType="cell"),
        feature(square(70, 10, 12), objectType="cell"),
    ]
    (path := tmp_path / "a.json").write_text(geojson(*cells))
    assert sorted(load_points(path, slide, LABELS, 4).points[:, :2].tolist()) == [
        [12, 12],
        [33, 13],
    ]
    path.write_text(geojson(cells[-1], feature(square(0, 0, 90))))
    with pytest.raises(AnnotationError, match=r"marks no object.*1 × unclassified"):
        load_points(path, slide, LABELS, 4)


@pytest.mark.parametrize("frame", [shapely.box(0, 0, 40, 40), shapely.Point(20, 20).buffer(70)])
def test_an_unclassified_frame_around_points_is_the_reviewed_region(tmp_path, slide, frame):
    path = written(tmp_path, (None, frame), (None, shapely.Point(10, 20)))
    truth, grid = load_points(path, slide, LABELS, 4), slide.grid(1)
    assert truth.points[:, :2].tolist() == [[10, 20]]
    assert truth.window(grid, grid.box)[20, [10, 30, 150]].tolist() == [1, 0, UNLABELLED]


def test_sparse_points_and_dots_label_only_their_discs(tmp_path, slide):
    labels, grid = LabelSettings(target=[2], other=[1], sparse=True), slide.grid(1)
    mask = np.zeros((100, 200), np.uint8)
    mask[20, 10], mask[20, 50] = 2, 1
    Image.fromarray(mask).save(tmp_path / "dots.png")
    points = written(tmp_path, ("2", shapely.Point(10, 20)), ("1", shapely.Point(50, 20)))
    for path in (points, tmp_path / "dots.png"):
        codes = load_points(path, slide, labels, 4).window(grid, grid.box)
        assert codes[20, [12, 30, 50]].tolist() == [1, UNLABELLED, 0]
        assert (codes == 1).sum() == pytest.approx(np.pi * 16, rel=0.1)


def test_a_point_without_a_class_is_the_target_only_if_there_is_one(tmp_path, slide):
    path = written(tmp_path, (None, shapely.Point(10, 20)))
    assert load_points(path, slide, LABELS, 4).points[:, 2].tolist() == [1]
    with pytest.raises(AnnotationError, match=r"a.geojson has shapes without a class"):
        load_points(path, slide, LabelSettings(classes={"a": [], "b": []}), 4)
