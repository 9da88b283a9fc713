import numpy as np
import pytest

from steadyslide.core.geometry import Box
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.io.slides.slide import Slide, open_slide
from steadyslide.readouts.blocks import map_slide
from steadyslide.readouts.estimation import require_ihc
from steadyslide.readouts.result import MeasureSettings
from tests.io.annotations.files import labels_of
from tests.readouts.phantoms import lymphocytes, measure, strip

SETTINGS = MeasureSettings()


def whole_and_in_blocks(entry, readout):
    with open_slide(entry.slide, entry.mpp) as slide:
        truth, tissue = labels_of(entry.annotation, slide, SETTINGS.labels), find_tissue(slide)
        profile = require_ihc(slide, tissue, SETTINGS.stains)
        maps = [
            map_slide(slide, tissue, truth.window, readout, profile, block_side=side)
            for side in (1024, 150)
        ]
    return [readout.measure(one, "marker") for one in maps]


def test_p16_does_not_depend_on_the_block_size(tmp_path):
    entry = strip(degrees=20, swell=0.3, side=701).save(tmp_path)
    whole, cut = whole_and_in_blocks(entry, SETTINGS.p16)
    assert whole.figures == cut.figures
    assert whole.tables["heights.csv"] == cut.tables["heights.csv"] != []


def test_cells_do_not_depend_on_the_block_size(tmp_path):
    phantom = strip(degrees=20, side=701)
    entry = phantom.save(tmp_path, lymphocytes(phantom, 1, 0.3)[0])
    whole, cut = whole_and_in_blocks(entry, SETTINGS.cells)
    assert whole.figures == cut.figures
    assert len(whole.hotspots) > 100
    np.testing.assert_array_equal(whole.hotspots, cut.hotspots)
    assert whole.shapes == cut.shapes


def test_an_unreadable_region_is_left_out_and_is_no_surface(tmp_path, monkeypatch):
    # An island in stroma, with a damaged region, which reads as white, along its top.
    phantom = strip(half=150, side=480)
    phantom.height[40:90, 90:390] = -1
    image = phantom.image()
    image[40:90, 90:390] = 255
    monkeypatch.setattr(Slide, "unreadable", [Box(90, 40, 300, 50)])
    summary = measure(phantom.save(tmp_path, image)).summary
    assert summary["area_mm2"]["epithelium"] == pytest.approx(0.3 * 0.15, rel=0.03)
    assert summary["mean_stained_height"] is None
