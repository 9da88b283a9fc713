import csv
import json

import cv2
import numpy as np
import pytest
import shapely
import tifffile
from PIL import Image
from typer.testing import CliRunner

import steadyslide
from steadyslide.cli.app import app
from tests.browser import NARROW, check_page
from tests.commands import IS_WINDOWS
from tests.models import GLASS, dotted, purple_finder

ODD = "clean & #1" if IS_WINDOWS else "clean <b> & #1"


@pytest.fixture
def slides(tmp_path):
    """Each is 1 × 0.6 mm, and its tissue 0.4 mm wide and cut by the lower edge."""
    clean = np.full((603, 1000, 3), GLASS, np.uint8)
    centres = np.random.default_rng(0).integers(0, 400, (150, 2))
    clean[200:, 96:496] = dotted(centres, 4, 400, 403)[0]
    pen = clean.copy()
    pen[96:504, 696:904] = (30, 140, 100)
    images = {ODD: clean, "pen": pen, "blur": cv2.GaussianBlur(clean, (0, 0), 3)}
    (folder := tmp_path / "slides").mkdir()
    for name, image in (images | {"empty": np.full_like(clean, GLASS)}).items():
        Image.fromarray(image).save(folder / f"{name}.bmp")
    return folder


def test_the_files_tell_the_known_truth(slides, tmp_path):
    (outcome,) = steadyslide.tissue(slides / "pen.bmp", out=tmp_path / "out", mpp=1)
    assert outcome.summary["tissue_area_mm2"] == pytest.approx(0.4 * 0.403)
    assert outcome.summary["pen_area_mm2"] == pytest.approx(0.208 * 0.408, rel=0.4)
    (feature,) = json.loads((outcome.folder / "regions.geojson").read_text())["features"]
    outline = shapely.geometry.shape(feature["geometry"])
    assert outline.bounds == pytest.approx((96, 200, 496, 603), abs=3)
    assert outline.area == pytest.approx(400 * 403, rel=0.01)
    mask = tifffile.imread(outcome.folder / "mask.tif")
    assert outcome.summary["map_scale"] == {"x": 8, "y": 8}
    assert mask.sum() == mask[25:, 12:62].sum() == 255 * 51 * 50
    overlay = np.asarray(Image.open(outcome.folder / "overlay.jpg"), int)
    assert (abs(overlay[603:] - (255, 200, 0)).max(axis=2) < 20).any()  # the legend's pen


def test_a_batch_is_flagged_listed_and_resumed(slides, tmp_path):
    out = tmp_path / "out"
    (slides / "broken.svs").write_bytes(b"II*\0")
    printed = CliRunner().invoke(app, ["tissue", str(slides), "--mpp", "1", "--out", str(out)])
    assert (printed.exit_code, "4 of 5 slides done" in printed.stdout) == (1, True)
    assert "0.161 mm² of tissue in 1 piece\n  Warning: Pen" in printed.stdout
    rows = csv.DictReader((out / "summary.csv").read_text("utf-8-sig").splitlines())
    flags = {row["folder"]: row["flags"] for row in rows if row["status"] == "done"}
    assert flags == {"clean _b_ & #1": "", "blur": "blur", "empty": "empty", "pen": "pen"}
    written = (out / "pen/mask.tif").stat().st_mtime_ns
    steadyslide.tissue(slides, out=out, mpp=1.0)
    assert (out / "pen/mask.tif").stat().st_mtime_ns == written
    page = check_page(out / "index.html", NARROW)
    assert page.index("broken.svs failed") < page.index("out of focus") < page.index(ODD)


def test_a_slide_without_a_pixel_size_is_not_guessed_at(slides, tmp_path):
    (outcome,) = steadyslide.tissue(slides / "pen.bmp", out=tmp_path / "out")
    assert "--mpp" in outcome.error


def test_segment_lists_its_slides_but_keeps_a_users_own_index(slides, tmp_path, caplog):
    purple_finder().save(model := tmp_path / "model")
    index = tmp_path / "out/index.html"
    steadyslide.segment(slides / "empty.bmp", model=model, out=index.parent, mpp=1)
    (index.parent / "empty/overlay.jpg").write_text("damaged")
    steadyslide.segment(slides / "pen.bmp", model=model, out=index.parent, mpp=1)
    page = index.read_text("utf-8")
    assert page.index("No tissue was found") < page.index("in 0.162 mm² of tissue")
    assert page.count("data:image/jpeg") == 1
    index.write_text("mine")
    (outcome,) = steadyslide.segment(slides / "blur.bmp", model=model, out=index.parent, mpp=1)
    assert (outcome.error, index.read_text()) == (None, "mine")
    assert "index.html is not Steadyslide's" in caplog.text
