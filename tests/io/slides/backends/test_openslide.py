import runpy
import shutil
import sys

import numpy as np
import pytest
from openslide import OpenSlide

from steadyslide.core.geometry import Grid
from steadyslide.data.demo.ndpi import write_ndpi
from steadyslide.io.slides.backends import openslide
from steadyslide.io.slides.slide import open_slide
from tests.io.slides.made import picture, read_all, write_indexed_ndpi, write_svs


def assert_equal_to_openslide(path):
    with OpenSlide(path) as reference, open_slide(path) as slide:
        for index, (width, height, scale) in enumerate(slide.levels):
            grid = Grid(min(width, 2500), min(height, 1000), scale, scale)
            expected = reference.read_region((0, 0), index, (grid.width, grid.height))
            assert np.array_equal(slide.read(grid, grid.box), np.asarray(expected)[..., :3])


@pytest.mark.parametrize("name", ["CMU-1-Small-Region.svs", "fluorescence-dapi.ndpi"])
def test_real_jpeg_slides_equal_openslide(shared, name):
    assert_equal_to_openslide(shared / "formats/slides" / name)


def test_svs_equals_openslide(tmp_path):
    assert_equal_to_openslide(write_svs(tmp_path / "a.svs", picture()))


@pytest.mark.parametrize("width", [1280, 8 * 67, 8 * 98])
def test_ndpi_equals_openslide_whatever_its_restart_interval(tmp_path, monkeypatch, width):
    # Our own decoder has to read it, or OpenSlide would be compared with itself.
    monkeypatch.setattr(openslide, "_decode", lambda *_: pytest.fail("read by OpenSlide"))
    assert_equal_to_openslide(write_indexed_ndpi(tmp_path / "a.ndpi", picture(width, 608)))


def test_an_ndpi_from_another_writer_equals_openslide(shared, tmp_path):
    write = runpy.run_path(str(shared / "tools/write_ndpi.py"))["write_ndpi"]
    write(tmp_path / "a.ndpi", picture(8 * 67, 608), 0.5)
    assert_equal_to_openslide(tmp_path / "a.ndpi")


@pytest.mark.skipif(sys.platform == "win32", reason="needs sparse files and links")
def test_an_ndpi_over_4_gib_is_read_behind_a_link_to_another_name(tmp_path):
    stored = write_indexed_ndpi(tmp_path / "0f3a", picture(512, 256))
    expected, content = read_all(stored), stored.read_bytes()
    with stored.open("r+b") as file:
        file.seek(2**32 + 16)
        file.write(content[int.from_bytes(content[4:12], "little") :])
        file.seek(4)
        file.write((2**32 + 16).to_bytes(8, "little"))
    (tmp_path / "a.ndpi").symlink_to(stored)
    assert np.array_equal(read_all(tmp_path / "a.ndpi"), expected)


def test_an_ndpi_that_openslide_refuses_is_read_alike_by_tifffile(tmp_path, monkeypatch):
    path = write_indexed_ndpi(tmp_path / "a.ndpi", picture(1024, 512))
    expected = read_all(path)
    monkeypatch.setattr(openslide, "opens", lambda _: False)
    with open_slide(path) as slide:
        assert (slide.format, slide.mpp, slide.centre_offset_nm) == ("tiff", (0.5, 0.5), (0, 0))
    assert np.array_equal(read_all(path), expected)


def test_a_vendor_slide_is_known_by_its_content(tmp_path):
    write_svs(tmp_path / "a.tif", picture(), mpp=0.499)
    write_ndpi(tmp_path / "b.ndpi", picture(), 0.25, (1234, -56))
    shutil.move(tmp_path / "b.ndpi", tmp_path / "b.tif")
    with open_slide(tmp_path / "a.tif") as aperio, open_slide(tmp_path / "b.tif") as hamamatsu:
        assert (aperio.format, aperio.mpp) == ("aperio", (0.499, 0.499))
        assert (hamamatsu.format, hamamatsu.mpp) == ("hamamatsu", (0.25, 0.25))
        assert (aperio.centre_offset_nm, hamamatsu.centre_offset_nm) == (None, (1234, -56))
    assert_equal_to_openslide(tmp_path / "b.tif")
