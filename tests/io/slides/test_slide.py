from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest
import tifffile
from PIL import Image

from steadyslide.core.errors import PixelSizeError, SlideError
from steadyslide.core.geometry import Box
from steadyslide.io.slides.slide import open_slide
from tests.io.slides.made import difference, picture, write_svs

RGB = cv2.resize(picture(250, 200), (1001, 803), interpolation=cv2.INTER_CUBIC)


@pytest.fixture
def svs(tmp_path):
    return write_svs(tmp_path / "slide.svs", RGB, subsampling=(1, 1))


@pytest.mark.parametrize("mpp", [0.3, 0.5, 1.0, 1.002, 1.37, 2.0, 4.39, 8.0])
def test_blocks_from_two_threads_make_the_whole_and_match_an_area_resize(svs, mpp):
    with open_slide(svs) as slide, ThreadPoolExecutor(2) as pool:
        grid = slide.grid(mpp)
        blocks = list(grid.box.blocks(97))
        parts = list(pool.map(lambda block: slide.read(grid, block), blocks))
        whole = slide.read(grid, grid.box)
    assert all(
        np.array_equal(part, whole[block.within(grid.box)])
        for block, part in zip(blocks, parts, strict=True)
    )
    kind = cv2.INTER_AREA if mpp > 0.5 else cv2.INTER_LINEAR
    expected = cv2.resize(RGB, None, fx=0.5 / mpp, fy=0.5 / mpp, interpolation=kind)
    height, width = expected.shape[:2]
    assert difference(whole[: height - 1, : width - 1], expected[:-1, :-1]).mean() < 3


def test_beyond_the_slide_is_white_and_its_last_pixels_are_not_paler(tmp_path):
    Image.new("RGB", (101, 51), (90, 20, 120)).save(tmp_path / "a.png")
    with open_slide(tmp_path / "a.png", mpp=0.5) as slide:
        grid = slide.grid(1.0)
        pixels = slide.read(grid, grid.box.expanded(2))
        assert (slide.read(grid, Box(-50, 900, 4, 4)) == 255).all()
    assert (grid.width, grid.height) == (51, 26)
    assert (pixels[2:-2, 2:-2] == (90, 20, 120)).all()
    pixels[2:-2, 2:-2] = 255
    assert (pixels == 255).all()


def test_a_level_at_4_0002_serves_a_quarter_scale(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(np.full((801, 1200, 3), 10, np.uint8), tile=(256, 256))
        tiff.write(np.full((200, 300, 3), 99, np.uint8), tile=(256, 256), subfiletype=1)
    with open_slide(tmp_path / "a.tif", mpp=0.2505) as slide:
        grid = slide.grid(1.0)
        assert (slide.read(grid, grid.box) == 99).all()
        assert (slide.read(slide.grid(0.9), Box(0, 0, 9, 9)) == 10).all()


def test_unequal_pixels_become_square(tmp_path):
    rgb = np.full((100, 400, 3), 255, np.uint8)
    rgb[20:60, 40:120] = 0  # 20 µm square
    tifffile.imwrite(tmp_path / "a.tif", rgb, resolution=(4e4, 2e4), resolutionunit="CENTIMETER")
    with open_slide(tmp_path / "a.tif") as slide:
        grid = slide.grid(1.0)
        rows, columns = np.nonzero(slide.read(grid, grid.box)[..., 0] == 0)
        overview = slide.overview_grid(50)
        assert slide.mpp == (0.25, 0.5)
    assert (rows.min(), rows.max(), columns.min(), columns.max()) == (10, 29, 10, 29)
    assert (overview.width, overview.height) == (50, 25)


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp", "tif"])
@pytest.mark.parametrize("dpi", [72, 96, 300])
def test_a_screens_resolution_is_no_pixel_size(tmp_path, suffix, dpi):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(picture()).save(path, dpi=(dpi, dpi))
    with open_slide(path) as slide, pytest.raises(PixelSizeError, match=rf"a\.{suffix}.*--mpp"):
        slide.grid(1.0)
    with open_slide(path, mpp=0.5) as slide:
        assert slide.grid(1.0).width == 260


@pytest.mark.parametrize(("true", "wanted"), [(17, 1), (500, 500), (0, 1), (float("nan"), 1)])
def test_a_wrong_pixel_size_is_refused(svs, true, wanted):
    with (
        pytest.raises(PixelSizeError, match=r"--(override-)?mpp"),
        open_slide(svs, mpp=true) as slide,
    ):
        slide.grid(wanted)


@pytest.mark.parametrize("name", ["a.svs", "a.ndpi", "a.png", "a.tif", "a.dcm"])
@pytest.mark.parametrize("content", [b"", b"slide,label\n", b"II*\0" + bytes(40), b"II*\0\xff\xff"])
def test_what_is_no_image_is_unreadable(tmp_path, name, content):
    (tmp_path / name).write_bytes(content)
    with pytest.raises(SlideError, match=f"{name} is unreadable"):
        open_slide(tmp_path / name)


def test_a_copy_that_ends_before_its_directory_is_called_cut_short(tmp_path):
    (tmp_path / "a.svs").write_bytes(b"II*\0" + (9000).to_bytes(4, "little") + bytes(5000))
    with pytest.raises(SlideError, match=r"a\.svs is unreadable.*cut short"):
        open_slide(tmp_path / "a.svs")


def test_an_mrxs_without_its_folder_is_not_read_as_its_preview(tmp_path):
    Image.fromarray(picture()).save(tmp_path / "a.mrxs", "JPEG")
    with pytest.raises(SlideError, match=r"unreadable.*companion files are missing"):
        open_slide(tmp_path / "a.mrxs")


@pytest.mark.parametrize("name", ["a.svs", "a.tif", "a.ome.tif", "a.png", "a.jpg", "a.bmp"])
def test_garbled_headers_give_pixels_or_our_own_error(tmp_path, name):
    path, rng = tmp_path / name, np.random.default_rng(0)
    if name == "a.svs":
        write_svs(path, picture(96, 96))
    elif name.endswith("tif"):
        tifffile.imwrite(path, picture(96, 96), compression="zlib", rowsperstrip=16)
    else:
        Image.fromarray(picture(96, 96)).save(path)
    sound, refused = np.fromfile(path, np.uint8), 0
    for _ in range(60):
        garbled = sound.copy()
        garbled[rng.integers(0, 300, 3)] = rng.integers(0, 256, 3)
        garbled.tofile(path)
        try:
            with open_slide(path) as slide:
                assert slide.read(slide.overview_grid(10**6), Box(0, 0, 64, 64)).shape[2] == 3
        except SlideError:
            refused += 1
    assert refused > 0


def test_black_padding_is_not_fluorescence(tmp_path):
    padded, nuclei = np.zeros((2, 400, 400, 3), np.uint8)
    padded[:, :150] = (230, 180, 210)
    nuclei[:, :150] = (0, 30, 220)
    for name, rgb, expected in (("padded.png", padded, False), ("nuclei.png", nuclei, True)):
        Image.fromarray(rgb).save(tmp_path / name)
        with open_slide(tmp_path / name) as slide:
            assert bool(slide.fluorescence) is expected


@pytest.mark.parametrize(
    ("name", "size", "mpp", "is_fluorescence"),
    [
        ("CMU-1-Small-Region.svs", (2220, 2967), 0.499, False),
        ("ihc-jpeg2000.svs", (11952, 10249), 0.5026, False),
        ("no-mpp.svs", (4443, 3567), None, False),
        ("absurd-resolution.tiff", (300, 250), None, False),
        ("dicom", (16, 16), 0.499, False),
        ("dicom/boxes_1.dcm", (16, 16), 0.499, False),
        ("cells.ome.tif", (93, 131), 0.25, False),
        ("cells-flat.tif", (93, 131), 0.25, False),
        ("fluorescence-dapi.ndpi", (3968, 4864), 0.2282, True),
    ],
)
def test_real_files(shared, name, size, mpp, is_fluorescence):
    with open_slide(shared / "formats/slides" / name) as slide:
        assert (slide.width, slide.height) == size
        assert slide.mpp == (mpp and pytest.approx((mpp, mpp), abs=1e-4))
        if name != "ihc-jpeg2000.svs":  # slow to decode, and covered with its tissue
            assert bool(slide.fluorescence) is is_fluorescence
