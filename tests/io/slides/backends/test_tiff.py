import tracemalloc

import numpy as np
import pytest
import tifffile

from steadyslide.core.errors import SlideError
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.io.slides.backends import spool
from steadyslide.io.slides.slide import open_slide
from tests.io.slides.made import difference, picture, read_all

RGB = picture(1100, 300)
PLANES = np.moveaxis(RGB, 2, 0)
TILE = {"tile": (128, 256)}
SEPARATE = {"photometric": "rgb", "planarconfig": "separate"}


@pytest.mark.parametrize(
    ("data", "options"),
    [
        (RGB, {}),
        (RGB, {"bigtiff": True, **TILE}),
        (RGB, {"compression": "lzw", "rowsperstrip": 7, "predictor": True}),
        (RGB, {"compression": "zlib", "rowsperstrip": 300}),
        (RGB, {"compression": "zstd", **TILE}),
        (RGB, {"compression": "jpeg2000", **TILE}),
        (PLANES, SEPARATE),
        (PLANES, {"compression": "zlib", **SEPARATE, **TILE}),
        (PLANES, {"photometric": "minisblack", "ome": True, "metadata": {"axes": "CYX"}, **TILE}),
        (RGB * np.uint16(257), {"byteorder": ">"}),
        (np.rint(RGB * (4095 / 255)).astype(np.uint16), TILE),
        (RGB / np.float32(255), {"photometric": "rgb"}),
        (np.stack([RGB, 255 - RGB]), {"ome": True, "metadata": {"axes": "ZYXS"}}),
        (np.dstack([RGB, RGB[..., 0] * 0]), {"photometric": "rgb", "extrasamples": [0]}),
    ],
)
def test_every_layout_gives_the_same_pixels(tmp_path, data, options):
    tifffile.imwrite(tmp_path / "a.tif", data, **options)
    assert np.array_equal(read_all(tmp_path / "a.tif"), RGB)


@pytest.mark.parametrize("layout", [TILE, {"rowsperstrip": 16}])
@pytest.mark.parametrize("stored", ["rgb", "ycbcr"])
def test_jpeg_reads_as_tifffile_reads_it(tmp_path, layout, stored):
    path, space = tmp_path / "a.tif", {"outcolorspace": stored}
    tifffile.imwrite(path, RGB, compression="jpeg", compressionargs=space, **layout)
    assert np.array_equal(read_all(path), tifffile.imread(path))
    assert difference(read_all(path), RGB).mean() < 4


def test_white_is_zero_is_inverted(tmp_path):
    tifffile.imwrite(tmp_path / "a.tif", 255 - RGB[..., 0], photometric="miniswhite")
    assert np.array_equal(read_all(tmp_path / "a.tif"), RGB[..., [0, 0, 0]])


@pytest.mark.parametrize("compression", ["jpeg", "zlib"])
def test_tiles_that_were_never_written_are_glass(tmp_path, compression):
    tiles = iter([np.zeros((128, 128, 3), np.uint8), None])
    options = {"shape": (128, 256, 3), "dtype": "uint8", "tile": (128, 128)}
    tifffile.imwrite(tmp_path / "a.tif", tiles, compression=compression, **options)
    assert read_all(tmp_path / "a.tif")[0, [0, 200], 0].tolist() == [0, 255]


def test_an_ome_pyramid_has_its_levels_and_units(tmp_path):
    sizes = {"PhysicalSizeX": 250, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.5}
    with tifffile.TiffWriter(tmp_path / "a.ome.tif") as tiff:
        tiff.write(RGB, subifds=1, metadata=sizes, **TILE)
        tiff.write(RGB[::4, ::4], subfiletype=1, **TILE)
        tiff.write(picture(64, 64), metadata={"Name": "label"})
    with open_slide(tmp_path / "a.ome.tif") as slide:
        assert (slide.format, slide.mpp) == ("ome-tiff", (0.25, 0.5))
        assert slide.levels == [(1100, 300, 1), (275, 75, 4)]


@pytest.mark.parametrize("channels", [2, 5])
@pytest.mark.parametrize(
    "options",
    [
        {"ome": True, "metadata": {"axes": "CYX"}},
        {"imagej": True, "metadata": {"axes": "CYX"}},
        {"metadata": None},
        {"planarconfig": "separate"},
    ],
)
def test_many_channels_are_named_as_such(tmp_path, channels, options):
    stack = np.zeros((channels, 64, 64), np.uint16)
    tifffile.imwrite(tmp_path / "a.tif", stack, photometric="minisblack", **options)
    with pytest.raises(SlideError, match=f"fluorescence or multi-channel.*{channels} channels"):
        open_slide(tmp_path / "a.tif")


def test_three_fluorescence_channels_are_named_as_such(tmp_path):
    metadata = {"axes": "CYX", "Channel": {"EmissionWavelength": [461, 520, 670]}}
    tifffile.imwrite(tmp_path / "a.ome.tif", PLANES, photometric="minisblack", metadata=metadata)
    with open_slide(tmp_path / "a.ome.tif") as slide:
        assert "fluorescence" in slide.fluorescence


def test_xml_entities_are_refused(tmp_path):
    xml = '<?xml version="1.0"?><!DOCTYPE OME [<!ENTITY a "b">]><OME>&a;</OME>'
    tifffile.imwrite(tmp_path / "a.tif", RGB, description=xml, metadata=None)
    with pytest.raises(SlideError, match="Entities"):
        open_slide(tmp_path / "a.tif")


@pytest.mark.parametrize("side", [200_000, 4_000_000_000])
@pytest.mark.parametrize("options", [{}, TILE, {"compression": "zlib", "rowsperstrip": 300}])
def test_an_absurd_size_is_refused_on_opening(tmp_path, side, options):
    tifffile.imwrite(tmp_path / "a.tif", RGB, metadata=None, **options)
    with tifffile.TiffFile(tmp_path / "a.tif", mode="r+") as tiff:
        for name in {"ImageWidth", "ImageLength", "RowsPerStrip"}:
            if name in tiff.pages[0].tags:
                tiff.pages[0].tags[name].overwrite(side, dtype=4)
    with pytest.raises(SlideError, match=f"claims.*{side:,}"):
        open_slide(tmp_path / "a.tif")


@pytest.mark.parametrize("options", [{}, {"compression": "zstd", "rowsperstrip": 8}])
def test_strips_are_never_all_in_memory(tmp_path, monkeypatch, options):
    monkeypatch.setattr(spool, "SPOOL_MEMORY_BYTES", 1 << 20)
    monkeypatch.setattr("steadyslide.io.slides.pyramid.MAX_SOURCE_SIDE", 1024)
    monkeypatch.setattr("steadyslide.io.slides.pyramid.CACHE_PIXELS", 1)
    rgb = np.full((4000, 5000, 3), (200, 120, 180), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", rgb, **options)
    tracemalloc.start()
    with open_slide(tmp_path / "a.tif", mpp=0.25) as slide:
        assert find_tissue(slide).mask.all()
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < rgb.nbytes / 4
