import csv

import cv2
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from steadyslide.core.geometry import Box, Grid
from steadyslide.data.tissue.mask import Tissue, find_tissue
from steadyslide.io.slides.slide import open_slide
from tests.io.slides.made import GLASS, write_svs

MASK = np.random.default_rng(0).random((13, 19)) < 0.05
TISSUE = Tissue(Grid(19, 13, 16, 16), MASK, np.zeros((13, 19, 3)), None, Box(0, 0, 300, 200))
corners, sides = st.integers(-30, 320), st.integers(1, 80)


@given(st.builds(Box, corners, corners, sides, sides))
def test_a_window_is_the_mask_enlarged_and_empty_beyond_the_slide(box):
    canvas = Box(-30, -30, 500, 500)
    expected = np.zeros((500, 500), bool)
    expected[TISSUE.extent.within(canvas)] = np.kron(MASK, np.ones((16, 16), bool))[:200, :300]
    grid = Grid(300, 200, 1, 1)
    assert np.array_equal(TISSUE.window(grid, box), expected[box.within(canvas)])
    assert TISSUE.touches(grid, box) == expected[box.within(canvas)].any()


@pytest.mark.parametrize("mpp", [0.5, 0.454, 1.3])
def test_the_edge_lies_within_one_overview_pixel(tmp_path, mpp):
    truth = cv2.circle(np.zeros((1500, 2000), np.uint8), (900, 700), 500, 1, -1)
    rgb = np.array([GLASS, (190, 110, 170)], np.uint8)[truth]
    with open_slide(write_svs(tmp_path / "a.svs", rgb, mpp)) as slide:
        tissue = find_tissue(slide)
        found = tissue.window(slide.grid(mpp), slide.box)
    beyond = cv2.distanceTransform(1 - truth, cv2.DIST_C, 3)
    assert found[truth > 0].mean() > 0.998
    assert np.quantile(beyond[found & (truth == 0)], 0.99) <= tissue.grid.scale_x
    assert tissue.glass_rgb == pytest.approx(GLASS, abs=1)


@pytest.mark.parametrize(("name", "limit"), [("epithelium", 0.002), ("t_cells", 0)])
def test_labelled_pixels_are_tissue(shared, name, limit):
    folder, lost, labelled = shared / "data" / name, 0, 0
    for row in list(csv.DictReader((folder / "manifest.csv").read_text().splitlines()))[::5]:
        with open_slide(folder / row["slide"], float(row["mpp"])) as slide:
            found = find_tissue(slide).window(slide.grid(float(row["mpp"])), slide.box)
        labels = np.asarray(Image.open(folder / row["annotation"])) > 0
        lost, labelled = lost + (labels & ~found).sum(), labelled + labels.sum()
    assert lost / labelled <= limit


def test_the_pale_biopsies_of_a_real_ihc_slide_are_found(shared):
    with open_slide(shared / "formats/slides/ihc-jpeg2000.svs") as slide:
        tissue, grid = find_tissue(slide), slide.grid(0.5026)
    for x, y in [(2950, 1850), (4950, 6400), (4400, 6850), (7450, 7100), (8200, 7300)]:
        assert tissue.window(grid, Box(x, y, 1, 1)).all()
    assert tissue.mask.mean() < 0.015
