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
NONE = np.zeros_like(MASK)
TISSUE = Tissue(
    Grid(19, 13, 16, 16), MASK, np.zeros((13, 19, 3)), None, Box(0, 0, 300, 200), NONE, NONE
)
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


@pytest.mark.parametrize(
    ("name", "mpp", "mm2", "tolerance"),
    [
        ("faults/warm-glass.png", 1, 0.242, 0.01),
        ("faults/pale-fat.jpg", 1, 3, 0.05),
        ("data/epidermis/images/hspa2_rep.jpg", 0.2, 0.13 * 0.388 * 0.292, 0.1),
    ],
)
def test_tinted_glass_and_pale_fat_give_the_right_area(shared, name, mpp, mm2, tolerance):
    with open_slide(shared / name, mpp) as slide:
        found = find_tissue(slide).window(slide.grid(mpp), slide.box)
    assert found.sum() * mpp**2 / 1e6 == pytest.approx(mm2, rel=tolerance)


@pytest.mark.parametrize(
    ("name", "mpp", "mm2"), [("dab-strip.tif", 0.5, 0.029), ("red-pen.png", 16, 0)]
)
def test_a_real_strip_is_tissue_and_a_real_pen_is_not(shared, name, mpp, mm2):
    path = shared / "faults" / name
    with open_slide(path, mpp) as slide:
        found = find_tissue(slide).window(slide.grid(mpp), slide.box)
    marked = np.asarray(Image.open(path.with_name(f"{path.stem}_mask.png")).convert("L")) > 0
    assert found[marked].sum() * mpp**2 / 1e6 == pytest.approx(mm2, abs=0.0005)
    assert 0.15 < found.mean() < 0.5


def test_a_small_field_is_tissue_on_every_scanner_and_phone(shared):
    paths = list((shared / "data/rescans/images").glob("plism_*"))
    assert len(paths) == 143
    for path in paths:
        with open_slide(path, 0.22) as slide:
            assert find_tissue(slide).mask.all(), path.name


def test_an_outline_restores_what_was_taken_for_an_artefact_but_no_glass(tmp_path):
    rgb = np.full((600, 2400, 3), GLASS, np.uint8)
    rgb[96:160, 200:2200] = (110, 110, 112)  # passes for a coverslip edge
    rgb[296:504, 200:2200] = (30, 140, 100)  # passes for ink
    Image.fromarray(rgb).save(tmp_path / "a.png")
    with open_slide(tmp_path / "a.png", 1) as slide:
        tissue, grid = find_tissue(slide), slide.grid(1)

    def left_half(on, box):
        return np.tile(on.centres(box)[0] < 1200, (box.height, 1))

    kept = tissue.keeping(left_half).window(grid, grid.box)
    assert not tissue.mask.any()
    assert np.array_equal(kept[:, :1200], (rgb != GLASS).any(axis=2)[:, :1200])
    assert not kept[:, 1216:].any()


def test_even_grey_tissue_is_not_a_noisy_cameras_glass(tmp_path):
    cells = np.random.default_rng(0).normal(0, 3, (80, 80, 3)) + np.array([146, 141, 149])
    Image.fromarray(cells.repeat(8, 0).repeat(8, 1).astype(np.uint8)).save(tmp_path / "a.png")
    with open_slide(tmp_path / "a.png", 1) as slide:
        assert find_tissue(slide).mask.all()
