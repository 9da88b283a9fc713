import numpy as np
import pytest
import tifffile

from steadyslide.core.errors import SlideError
from steadyslide.core.geometry import Box
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.io.slides.slide import open_slide
from tests.io.slides.made import (
    damage,
    difference,
    picture,
    read_all,
    write_indexed_ndpi,
    write_svs,
)

RGB = picture(1024, 768)
WRITERS = {
    "jpeg.svs": lambda path: write_svs(path, RGB),
    "through-openslide.svs": lambda path: write_svs(path, RGB, compression="zlib"),
    "tiled.tif": lambda path: tifffile.imwrite(path, RGB, tile=(240, 240), compression="zlib"),
    "strips.tif": lambda path: tifffile.imwrite(path, RGB, rowsperstrip=16, compression="jpeg"),
}


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("side", [150, 2048])
def test_a_damaged_tile_is_reported_and_the_rest_is_read(tmp_path, caplog, name, side):
    path = tmp_path / name
    WRITERS[name](path)
    expected = read_all(path)
    damage(path, 6, kept=0 if "openslide" in name else 0.5)
    pixels = np.zeros_like(expected)
    with open_slide(path, mpp=0.5) as slide:
        for block in slide.box.blocks(side):
            pixels[block.within(slide.box)] = slide.read(slide.grid(0.5), block)
        (box,) = slide.unreadable
    assert box == (Box(0, 0, 1024, 256) if name == "strips.tif" else Box(240, 240, 240, 240))
    expected[box.within(slide.box)] = 255
    assert np.array_equal(pixels, expected)
    assert caplog.text.count(f"{name} is damaged") == 1


def test_a_damaged_restart_interval_costs_one_tile_of_an_ndpi(tmp_path):
    damage(write_indexed_ndpi(tmp_path / "a.ndpi", RGB), 81)
    with open_slide(tmp_path / "a.ndpi") as slide:
        slide.read(slide.grid(0.5), slide.box)
        assert slide.unreadable == [Box(512, 256, 512, 256)]


def test_damage_is_reported_in_level_0_pixels_at_any_scale(tmp_path):
    damage(write_svs(tmp_path / "a.svs", RGB), 6)
    with open_slide(tmp_path / "a.svs") as slide:
        slide.read(slide.grid(1.0), slide.box)
        assert slide.unreadable == [Box(240, 240, 240, 240)]


def test_a_damaged_overview_tile_is_mended_from_level_0(tmp_path):
    damage(write_svs(tmp_path / "a.svs", RGB), 0, page=1)
    with open_slide(tmp_path / "a.svs") as slide:
        grid = slide.grid(2.0)
        pixels = slide.read(grid, grid.box)
        assert slide.unreadable == []
    assert difference(pixels, RGB.reshape(192, 4, 256, 4, 3).mean(axis=(1, 3))).mean() < 4


def test_a_slide_with_no_sound_tile_is_unreadable_rather_than_empty(tmp_path):
    damage(write_svs(tmp_path / "a.svs", picture(200, 200), downsamples=[1]), 0)
    with open_slide(tmp_path / "a.svs") as slide, pytest.raises(SlideError, match="unreadable"):
        find_tissue(slide)
