"""A strip that passes for a coverslip edge is tissue wherever the user has outlined it."""

import json

import numpy as np
import pytest
import shapely
from PIL import Image

import steadyslide
from steadyslide.data.labels.base import LabelSource
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.io.slides.slide import open_slide
from steadyslide.settings.labels import LabelSettings
from tests.models import GLASS, purple_finder
from tests.tasks import TASKS

LOOSE = shapely.box(0, 50, 1000, 250)  # around half of the strip, and over glass
HALF_MM2 = 0.8 * 0.064


@pytest.fixture
def strip(tmp_path):
    rgb = np.full((400, 2000, 3), GLASS, np.uint8)
    rgb[96:160, 200:1800] = (110, 110, 112)
    Image.fromarray(rgb).save(tmp_path / "a.png")
    return tmp_path / "a.png"


def drawn(strip, geometry):
    feature = {"type": "Feature", "geometry": shapely.geometry.mapping(geometry)}
    feature["properties"] = {"classification": {"name": "epithelium"}}
    (path := strip.with_suffix(".geojson")).write_text(json.dumps(feature))
    return path


def masked(strip, _):
    mask = np.zeros((400, 2000), np.uint8)
    mask[50:250, :1000] = 255
    Image.fromarray(mask).save(path := strip.with_name("mask.png"))
    return path


@pytest.mark.parametrize(
    ("task", "write", "geometry"),
    [
        ("pixels", drawn, LOOSE),
        ("pixels", masked, None),
        ("tiles", drawn, LOOSE),
        ("points", drawn, shapely.Point(501, 121)),
    ],
)
def test_labels_say_what_was_outlined(strip, task, write, geometry):
    with open_slide(strip, 1) as slide:
        labels = TASKS[task].labels(LabelSource(slide, LabelSettings(), write(strip, geometry)))
        found = find_tissue(slide).keeping(labels.outlined).window(slide.grid(1), slide.box)
    assert found[121, 501]
    assert found.sum() == found[96:160, 200:1016].sum()


def test_segment_keeps_it_inside_a_region_of_interest(strip, tmp_path):
    purple_finder().save(model := tmp_path / "model")
    for roi, mm2 in [(None, 0), (drawn(strip, LOOSE), HALF_MM2)]:
        (outcome,) = steadyslide.segment(strip, model=model, out=tmp_path / "out", mpp=1, roi=roi)
        assert outcome.summary["tissue_area_mm2"] == pytest.approx(mm2)


def test_measure_keeps_it_as_epithelium(strip, tmp_path):
    (outcome,) = steadyslide.measure(
        strip, marker="cd3", epithelium=drawn(strip, LOOSE), out=tmp_path / "out", mpp=1
    )
    assert outcome.summary["area_mm2"]["epithelium"] == pytest.approx(HALF_MM2, rel=0.1)
