import zlib

import pytest
import tifffile
from openslide import OpenSlide

from steadyslide.data.tissue.mask import find_tissue
from steadyslide.io.slides.slide import open_slide
from tests.io.slides.made import error_at, padded_level, picture

RGB = picture(1040, 1040)
TILE = {"tile": (128, 128)}


def write_padded(path, mpp_of, base=None, **options):
    with tifffile.TiffWriter(path) as tiff:
        for factor in 1, 2, 4, 8:
            level = base if base is not None and factor == 1 else padded_level(RGB, factor)
            mpp = mpp_of(factor)
            tags = {"resolution": (round(1e4 / mpp),) * 2, "resolutionunit": 3} if mpp else {}
            nested = {"subifds": 3} if options.get("subifds") and factor == 1 else {}
            tiff.write(level, subfiletype=int(factor > 1), metadata=None, **tags, **nested, **TILE)


@pytest.mark.parametrize("options", [{}, {"subifds": True}, {"base": RGB}], ids=str)
def test_a_padded_level_has_the_scale_that_its_tags_state(tmp_path, options):
    write_padded(tmp_path / "a.tif", lambda factor: 0.499 * factor, **options)
    with open_slide(tmp_path / "a.tif") as slide:
        assert [level.downsample for level in slide.levels] == [1, 2, 4, 8]
    assert max(error_at(tmp_path / "a.tif", factor, RGB) for factor in (2, 4, 8)) == 0


@pytest.mark.parametrize("mpp", [None, 0.5], ids=["no tags", "level 0's tags"])
def test_a_padded_level_that_states_no_scale_is_not_used(tmp_path, mpp):
    write_padded(tmp_path / "a.tif", lambda _: mpp)
    assert max(error_at(tmp_path / "a.tif", factor, RGB) for factor in (2, 4, 8)) < 0.5


def test_a_label_of_the_slides_shape_is_no_level(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(RGB, metadata=None, **TILE)
        tiff.write(picture(260, 260, seed=1), subfiletype=1, metadata=None)
    assert error_at(tmp_path / "a.tif", 4, RGB) < 0.5


def test_unmarked_levels_count_if_there_are_several(tmp_path):
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        for factor in 1, 2, 4:
            tiff.write(RGB[::factor, ::factor], metadata=None, **TILE)
    with open_slide(tmp_path / "a.tif") as slide:
        assert [level.downsample for level in slide.levels] == [1, 2, 4]


def test_missing_tiles_do_not_move_qupaths_origin(tmp_path):
    tiles = iter([b"", b"", b"", zlib.compress(bytes(128 * 128 * 3))])
    options = {"shape": (256, 256, 3), "dtype": "uint8", "compression": "zlib"}
    tifffile.imwrite(tmp_path / "a.tif", tiles, **options, **TILE)
    with OpenSlide(tmp_path / "a.tif") as cropping, open_slide(tmp_path / "a.tif") as slide:
        assert cropping.properties["openslide.bounds-x"] == "128"
        assert slide.bounds == (0, 0, 256, 256)


def test_the_tissue_of_a_real_padded_pyramid(shared):
    with open_slide(shared / "faults/padded-levels.tif") as slide:
        assert [level.downsample for level in slide.levels] == [1, 2, 4]
        tissue = find_tissue(slide)
    area_mm2 = tissue.mask.sum() * (tissue.grid.scale_x * 0.5 / 1000) ** 2
    assert area_mm2 == pytest.approx(0.567, rel=0.03)
