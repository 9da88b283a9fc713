import numpy as np
import pytest
import tifffile
from openslide import OpenSlide
from PIL import Image

from steadyslide.core.errors import SlideError
from steadyslide.io.slides.slide import open_slide
from tests.io.slides.made import difference, error_at, read_all, stained, write_svs

RGB = stained(512, 384)
BLUE_FIRST = np.moveaxis(RGB[..., ::-1], 2, 0)
TILE = {"tile": (128, 128)}


def ycbcr(rgb):
    return np.asarray(Image.fromarray(rgb).convert("YCbCr"))


def retag(path, **tags):
    with tifffile.TiffFile(path, mode="r+") as tiff:
        for name, value in tags.items():
            tiff.pages[0].tags[name].overwrite(value)


@pytest.mark.parametrize("compression", [33003, 33004, 33005, 34712])
@pytest.mark.parametrize("stored", [np.asarray, ycbcr])
@pytest.mark.parametrize("rgb", [RGB, RGB[:, 256:] // 3 * 2], ids=["with glass", "dark tissue"])
def test_jpeg_2000_is_read_right_in_either_colour_space(tmp_path, compression, stored, rgb):
    tifffile.imwrite(tmp_path / "a.tif", stored(rgb), compression=compression, **TILE)
    assert difference(read_all(tmp_path / "a.tif"), rgb).max() <= 3


@pytest.mark.parametrize("compression", [33003, 33004])
def test_ycbcr_jpeg_2000_in_an_svs(tmp_path, compression):
    path = write_svs(tmp_path / "a.svs", ycbcr(RGB), 0.499, compression=compression)
    with open_slide(path) as slide:
        assert (slide.mpp, len(slide.levels)) == ((0.499, 0.499), 2)
    assert max(error_at(path, factor, RGB) for factor in (1, 4)) < 1.5


def test_a_jpeg_2000_tile_that_claims_to_be_huge_is_not_decoded(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", RGB, compression=33004, **TILE)
    content = bytearray(path.read_bytes())
    content[content.index(b"\xff\x4f\xff\x51") + 9] = 0x40
    path.write_bytes(content)
    with open_slide(path, 0.5) as slide:
        slide.read(slide.grid(0.5), slide.box)
        assert slide.unreadable == [(0, 0, 128, 128)]


def test_levels_that_were_converted_twice_are_not_used(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(ycbcr(RGB), compression=33004, **TILE)
        tiff.write(ycbcr(ycbcr(RGB[::2, ::2])), compression=33004, subfiletype=1, **TILE)
    assert error_at(tmp_path / "a.tif", 4, RGB) < 1.5


@pytest.mark.parametrize("layout", [TILE, {"rowsperstrip": 32}])
def test_grey_jpeg_planes_that_are_tagged_as_ycbcr(tmp_path, layout):
    path, planes = tmp_path / "a.tif", np.moveaxis(RGB, 2, 0)
    tifffile.imwrite(path, planes, photometric="rgb", compression="jpeg", **layout)
    expected = np.moveaxis(tifffile.imread(path), 0, 2)
    retag(path, PhotometricInterpretation=6)
    assert np.array_equal(read_all(path), expected)
    assert difference(expected, RGB).mean() < 2


def lut(channel):
    return np.outer(np.eye(3, dtype=np.uint8)[channel], np.arange(256, dtype=np.uint8))


@pytest.mark.parametrize(
    ("kind", "metadata"),
    [
        ("ome", {"Channel": {"Name": ["Blue", "Green", "Red"]}}),
        ("ome", {"Channel": {"Name": ["TL_B", "TL_G", "TL_R"]}}),
        ("ome", {"Channel": {"Color": [0x0000FFFF, 0x00FF00FF, -0x00FFFF01]}}),
        ("imagej", {"LUTs": [lut(2), lut(1), lut(0)]}),
        ("imagej", {"Labels": ["Blue", "Green", "Red"]}),
    ],
)
def test_channels_are_ordered_by_their_names_or_colours(tmp_path, kind, metadata):
    options = {kind: True, "photometric": "minisblack", "metadata": {"axes": "CYX"} | metadata}
    tifffile.imwrite(tmp_path / "a.tif", BLUE_FIRST, **options)
    assert np.array_equal(read_all(tmp_path / "a.tif"), RGB)


@pytest.mark.parametrize(("white", "fill"), [(65535, 0), (4095, 0), (4095, 65535)])
@pytest.mark.parametrize("layout", [{"compression": "zlib", **TILE}, {}])
def test_the_depth_is_judged_from_the_scan_and_not_the_fill(tmp_path, white, fill, layout):
    deep = np.full((2048, 2048, 3), fill, np.uint16)
    deep[-200:, :250] = np.rint(RGB[:200, :250] * (white / 255))
    tifffile.imwrite(tmp_path / "a.tif", deep, **layout)
    assert np.array_equal(read_all(tmp_path / "a.tif")[-200:, :250], RGB[:200, :250])


def test_what_only_openslide_converts_is_read_by_it(tmp_path):
    options = {"photometric": "ycbcr", "subsampling": (1, 1), "compression": "zlib"}
    tifffile.imwrite(tmp_path / "a.tif", ycbcr(RGB), **options, **TILE)
    assert difference(read_all(tmp_path / "a.tif"), RGB).max() <= 3


@pytest.mark.parametrize("tags", [{"Compression": 12345}, {"PhotometricInterpretation": 32803}])
def test_an_unknown_encoding_is_unsupported_rather_than_damaged(tmp_path, tags):
    tifffile.imwrite(tmp_path / "a.tif", RGB)
    retag(tmp_path / "a.tif", **tags)
    with pytest.raises(SlideError, match=r"a\.tif is not supported: .*Convert it"):
        open_slide(tmp_path / "a.tif")


def test_files_from_libvips_and_bio_formats(shared):
    right = read_all(shared / "faults/libvips-jpeg2000_right.tif")
    assert error_at(shared / "faults/libvips-jpeg2000.tif", 8, right) < 1.5
    with OpenSlide(shared / "formats/slides/CMU-1-Small-Region.svs") as original:
        right = np.asarray(original.read_region((0, 0), 0, original.dimensions))[:2960, :, :3]
    assert error_at(shared / "faults/bfconvert-jpeg-planes.ome.tiff", 1, right) < 3
