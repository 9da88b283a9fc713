import json
import math
import sys

import numpy as np
import openslide
import pytest
import shapely
import tifffile
from PIL import Image

import steadyslide
from steadyslide.data.demo.ndpi import write_ndpi
from steadyslide.io.annotations.reading import read_annotation
from steadyslide.io.slides.slide import open_slide
from steadyslide.settings.labels import LabelSettings
from tests.commands import run
from tests.io.annotations.files import labels_of
from tests.io.slides.made import damage, write_svs
from tests.models import purple_finder, scene

RING = shapely.Point(600, 480).buffer(240, 64) - shapely.Point(600, 480).buffer(120, 64)


def iou(a, b):
    return a.intersection(b).area / a.union(b).area


def regions(folder):
    features = json.loads((folder / "regions.geojson").read_text())["features"]
    return shapely.union_all([shapely.geometry.shape(one["geometry"]) for one in features])


@pytest.fixture
def folder(tmp_path):
    purple_finder().save(tmp_path / "model")
    image = scene(1100, 600)[0].repeat(2, 0).repeat(2, 1)
    write_ndpi(tmp_path / "a.ndpi", image, 0.5, (3_000_000, -1_000_000))
    write_svs(tmp_path / "b.svs", image)
    return tmp_path


def segment(folder, name="a.ndpi", **options):
    (outcome,) = steadyslide.segment(
        folder / name, model=folder / "model", out=folder / "out", **options
    )
    assert outcome.error is None
    return outcome


def test_every_result_file_tells_the_known_truth(folder):
    outcome = segment(folder, export="ndpa")
    assert outcome.folder == folder / "out" / "a"
    assert outcome.summary["target_area_mm2"] == pytest.approx(math.pi * (0.12**2 - 0.06**2), 0.02)
    assert outcome.summary["tissue_area_mm2"] == pytest.approx(1.036 * 0.536, 0.05)
    assert iou(regions(outcome.folder), RING) > 0.98
    mask = tifffile.imread(outcome.folder / "mask.tif")
    y, x = (np.indices(mask.shape) + 0.5) * 4
    assert mask.shape == (300, 550)
    assert np.array_equal(shapely.contains_xy(regions(outcome.folder), x, y), mask == 255)
    for name in ("mask.tif", "probability.tif"):
        with tifffile.TiffFile(outcome.folder / name) as tiff:
            ome = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]["Pixels"]
            assert (ome["PhysicalSizeX"], len(tiff.pages.first.subifds)) == (2, 2)
            assert [one.shape for one in tiff.series[0].levels] == [
                (300, 550),
                (150, 275),
                (75, 138),
            ]
        with openslide.OpenSlide(outcome.folder / name) as tiff:
            assert float(tiff.properties["openslide.mpp-x"]) == pytest.approx(2)
            assert tiff.level_count == 3
            for level in range(3):
                assert tiff.read_region((195, 120), level, (1, 1)).getpixel((0, 0))[0] > 250
                assert tiff.read_region((150, 120), level, (1, 1)).getpixel((0, 0))[0] < 5
    assert Image.open(outcome.folder / "overlay.jpg").width == 1600


@pytest.mark.parametrize("name", ["regions.geojson", "regions.ndpa", "mask.tif"])
def test_a_result_goes_straight_back_in_as_an_annotation(folder, name):
    result = segment(folder, export="ndpa").folder
    with open_slide(folder / "a.ndpi") as slide:
        truth, grid = labels_of(result / name, slide, LabelSettings(other=[1])), slide.grid(2)
        assert not truth.unknown_names + truth.outside
        assert np.array_equal(
            truth.window(grid, grid.box) * 255, tifffile.imread(result / "mask.tif")
        )
        if name != "mask.tif":
            (shape,) = read_annotation(result / name, slide).shapes
            assert iou(shape.geometry, regions(result)) > 0.999


def test_a_region_of_interest_limits_the_result(folder):
    left = shapely.box(0, 0, 600, 1200)
    feature = {"type": "Feature", "geometry": shapely.geometry.mapping(left)}
    (folder / "roi.geojson").write_text(json.dumps(feature))
    assert iou(regions(segment(folder, roi=folder / "roi.geojson").folder), RING & left) > 0.97


def test_a_damaged_tile_is_reported_and_the_rest_is_done(folder):
    damage(folder / "b.svs", 16)
    outcome = segment(folder, "b.svs")
    assert outcome.summary["unreadable_regions"] == [
        {"x": 1440, "y": 240, "width": 240, "height": 240}
    ]
    assert iou(regions(outcome.folder), RING) > 0.98


@pytest.mark.parametrize("task", ["pixels", "tiles"])
def test_outlines_end_where_the_slide_does_and_an_empty_slide_has_none(folder, task):
    purple_finder(task).save(folder / "model")
    Image.fromarray(scene()[0][215:266, 365:416]).save(folder / "c.png")
    assert regions(segment(folder, "c.png", mpp=1.15).folder).bounds == (0, 0, 51, 51)
    Image.new("RGB", (300, 200), "white").save(folder / "d.png")
    outcome = segment(folder, "d.png", mpp=1)
    assert regions(outcome.folder).is_empty
    assert outcome.summary["out_of_domain"] == "No tissue was found."


def test_segment_imports_nothing_of_the_extra_train(folder):
    code = "import steadyslide, sys; steadyslide.segment('a.ndpi', model='model', out='o'); "
    loaded = set(run(sys.executable, "-c", code + "print(*sys.modules)", cwd=folder).split())
    assert "onnxruntime" in loaded
    assert not loaded & {"tensorflow", "keras", "mlflow", "dvc", "pandas", "matplotlib", "sklearn"}


def test_damage_under_an_intact_overview_is_neither_tissue_nor_target(folder):
    purple_finder(threshold=1e-6).save(folder / "model")  # says yes to the white fill too
    whole = segment(folder, "b.svs").summary
    damage(folder / "b.svs", 16)
    outcome = segment(folder, "b.svs")
    assert not regions(outcome.folder).intersects(shapely.box(1444, 244, 1676, 476))
    lost = whole["tissue_area_mm2"] - outcome.summary["tissue_area_mm2"]
    assert lost == pytest.approx(0.12**2, rel=0.05)


def test_results_inside_the_input_folder_are_not_taken_for_slides(folder):
    for _ in range(2):
        outcomes = steadyslide.segment(folder, model=folder / "model", out=folder / "out")
        assert [outcome.folder.name for outcome in outcomes] == ["a", "b"]


def test_one_slides_region_is_not_laid_over_a_batch(folder):
    with pytest.raises(steadyslide.SteadyslideError, match="drawn on one slide"):
        steadyslide.segment(folder, model=folder / "model", out=folder / "o", roi=folder / "a.ndpi")
