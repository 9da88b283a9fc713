import csv
import json
import math

import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image

import steadyslide
from steadyslide.models.card import PostProcessing
from tests.commands import steadyslide as command
from tests.models import BROWN, PURPLE, THREE, dotted, purple_finder

# Blocks of 96 px meet at the first four.
CENTRES = [(96, 96), (192, 40), (40, 192), (288, 287), (333, 111), (500, 400)]


def segment(folder, image, bundle, mpp=1.0, **options):
    Image.fromarray(image).save(folder / "a.png")
    window = bundle.card.window.model_copy(update={"block": 96})
    bundle.with_card(window=window).save(folder / "model")
    (outcome,) = steadyslide.segment(
        folder / "a.png", model=folder / "model", out=folder / "out", mpp=mpp, **options
    )
    assert outcome.error is None
    return outcome


def printed(folder, *options):
    return command("segment", "a.png", "--model", "model", "--out", "out", *options, cwd=folder)


def features(outcome):
    return json.loads((outcome.folder / "regions.geojson").read_text())["features"]


def table(outcome):
    return list(csv.DictReader((outcome.folder / "objects.csv").read_text().splitlines()))


def assert_at(rows, centres):
    found = sorted((round(float(row["x"])), round(float(row["y"]))) for row in rows)
    assert len(found) == len(centres)
    assert np.abs(np.subtract(found, sorted(centres))).max() <= 2


def test_points_on_a_blocks_border_are_found_once(tmp_path):
    bundle = purple_finder("points", post_processing=PostProcessing(smooth_um=4, clear_um=12))
    outcome = segment(tmp_path, dotted(CENTRES)[0], bundle, export="ndpa")
    assert_at(table(outcome), CENTRES)
    assert [one["geometry"]["type"] for one in features(outcome)] == ["Point"] * 6
    assert outcome.summary["count_per_mm2"] == pytest.approx(6 / (0.64 * 0.48), abs=0.01)
    assert (outcome.folder / "regions.ndpa").read_text().count('type="pin"') == 6
    assert "6 × epithelium in 0.307 mm² of tissue" in printed(tmp_path, "--mpp", 1)
    (tmp_path / "roi.json").write_text(shapely.to_geojson(shapely.box(0, 0, 250, 250)))
    limited = segment(tmp_path, dotted(CENTRES)[0], bundle, roi=tmp_path / "roi.json")
    assert_at(table(limited), CENTRES[:3])


def test_objects_come_out_once_and_apart_with_their_areas(tmp_path):
    centres = [*CENTRES, (118, 96)]  # it overlaps the first
    after = PostProcessing(objects=True, split_um=28)
    outcome = segment(
        tmp_path, dotted(centres, 14)[0], purple_finder(blur=1, post_processing=after)
    )
    assert_at(table(outcome), centres)
    assert outcome.summary["count"] == 7
    assert outcome.summary["object_area_um2"]["median"] == pytest.approx(math.pi * 14**2, rel=0.06)
    areas = [one["properties"]["measurements"]["area_um2"] for one in features(outcome)]
    assert sum(areas) / 1e6 == pytest.approx(outcome.summary["target_area_mm2"], rel=0.03)


def test_several_classes_have_their_own_mask_values_outlines_and_areas(tmp_path):
    image = dotted([])[0]
    image[40:140, 40:240], image[300:400, 200:300] = PURPLE, BROWN
    outcome = segment(tmp_path, image, purple_finder(blur=1, classes=THREE))
    assert outcome.summary["classes"] == {"purple": {"area_mm2": 0.02}, "brown": {"area_mm2": 0.01}}
    mask = tifffile.imread(outcome.folder / "mask.tif")
    assert (mask[40, 40], mask[170, 120], mask[5, 5]) == (1, 2, 0)
    assert [one["properties"]["classification"]["name"] for one in features(outcome)] == THREE[1:]
    with pytest.raises(steadyslide.SteadyslideError, match="has several classes"):
        steadyslide.measure(
            tmp_path / "a.png", marker="p16", epithelium=tmp_path / "model", out="o"
        )


def test_a_vote_on_native_pixels_names_its_class_flags_a_close_one_and_has_no_mm2(tmp_path):
    image = np.full(
        (64, 345, 3), BROWN, np.uint8
    )  # the last 25 px are part of a tile, and don't vote
    image[:, :192] = PURPLE
    after = PostProcessing(vote="count", close_vote=0.25)
    bundle = purple_finder("tiles", classes=THREE, mpp=None, post_processing=after)
    summary = segment(tmp_path, image, bundle, mpp=None).summary
    shares = {"other": 0, "purple": 0.6, "brown": 0.4}
    assert summary["vote"] == {
        "class": "purple",
        "close": True,
        "lead": 0.2,
        "tiles": 20,
        "shares": shares,
    }
    assert summary["classes"]["purple"] == {"area_mm2": None, "area_px": 192 * 64}
    assert "purple, by 60% of the vote" in (text := printed(tmp_path))
    assert "the vote is close" in text
