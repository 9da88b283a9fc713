import struct
import zlib

import imagecodecs
import numpy as np
import pytest
from PIL import Image

from steadyslide.core.errors import SlideError
from steadyslide.io.slides.slide import open_slide
from tests.io.slides.made import difference, picture, read_all


@pytest.mark.parametrize(
    ("suffix", "mode"),
    [
        *(("png", mode) for mode in ("RGB", "RGBA", "L", "LA", "P", "1")),
        *(("jpg", mode) for mode in ("RGB", "L", "CMYK")),
        *(("bmp", mode) for mode in ("RGB", "L", "P")),
        *(("tif", mode) for mode in ("RGB", "RGBA", "L", "LA", "P", "1", "CMYK")),
    ],
)
def test_each_mode_reads_as_pillow_shows_it(tmp_path, suffix, mode):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(picture(1100, 300)).convert(mode).save(path)
    with Image.open(path) as image:
        assert difference(read_all(path), np.asarray(image.convert("RGB"))).max() <= 1


@pytest.mark.parametrize("suffix", ["png", "tif"])
def test_transparency_is_glass(tmp_path, suffix):
    rgba = np.array([[(0, 0, 0, 0), (0, 100, 200, 128), (9, 8, 7, 255)]], np.uint8)
    Image.fromarray(rgba).save(tmp_path / f"a.{suffix}")
    expected = [[[255, 255, 255], [127, 177, 227], [9, 8, 7]]]
    assert read_all(tmp_path / f"a.{suffix}").tolist() == expected


def test_a_transparent_palette_entry_is_glass(tmp_path):
    image = Image.new("P", (4, 4))
    image.putpalette([0, 0, 0])
    image.save(tmp_path / "a.png", transparency=0)
    assert (read_all(tmp_path / "a.png") == 255).all()


@pytest.mark.parametrize("white", [255, 4095, 65535])
def test_16_bit_png_is_scaled_by_the_depth_it_uses(tmp_path, white):
    deep = np.rint(picture() * (white / 255)).astype(np.uint16)
    imagecodecs.imwrite(tmp_path / "a.png", deep)
    assert np.array_equal(read_all(tmp_path / "a.png"), picture())


@pytest.mark.parametrize("suffix", ["png", "jpg", "bmp"])
def test_a_truncated_image_is_unreadable(tmp_path, suffix):
    path = tmp_path / f"a.{suffix}"
    Image.fromarray(picture()).save(path)
    path.write_bytes(path.read_bytes()[:5000])
    with pytest.raises(SlideError, match="unreadable"):
        read_all(path)


@pytest.mark.parametrize("side", [60_000, 2_000_000_000])
def test_an_absurd_size_is_refused_on_opening(tmp_path, side):
    Image.fromarray(picture()).save(tmp_path / "a.png")
    data = bytearray((tmp_path / "a.png").read_bytes())
    data[16:24] = struct.pack(">II", side, side)
    data[29:33] = struct.pack(">I", zlib.crc32(data[12:29]))
    (tmp_path / "a.png").write_bytes(data)
    with pytest.raises(SlideError, match=f"claims.*{side:,}"):
        open_slide(tmp_path / "a.png")
