import struct

import numpy as np
import pytest

from steadyslide.core.errors import SlideError
from steadyslide.io.slides.backends import czi
from steadyslide.io.slides.slide import open_slide, scans_of
from tests.io.slides.made import error_at, picture, read_all

library = pytest.importorskip("pylibCZIrw.czi")

RGB = picture(1100, 300)


def write_czi(path, *parts, **options):
    with library.create_czi(str(path), **options) as file:
        for rgb, placing in parts:
            file.write(np.ascontiguousarray(rgb[..., ::-1]), **placing)
        file.write_metadata(scale_x=0.5e-6, scale_y=0.5e-6)
    return path


@pytest.mark.parametrize("compression", ["uncompressed:", "zstd1:"])
@pytest.mark.parametrize("stored", [RGB, np.rint(RGB * (4095 / 255)).astype("u2")], ids=[8, 12])
def test_blue_first_samples_at_any_place_are_read_as_rgb(tmp_path, compression, stored):
    part = stored, {"location": (-300, 200)}
    path = write_czi(tmp_path / "a", part, compression_options=compression)
    assert np.array_equal(read_all(path), RGB)
    with open_slide(path) as slide:
        assert slide.mpp == pytest.approx((0.5, 0.5))


def test_each_scene_is_read_and_its_gaps_are_glass(tmp_path):
    tiles = [(RGB[:100, :100], {"location": (at, at), "scene": 1}) for at in (50, 150)]
    first, second = scans_of(write_czi(tmp_path / "a.czi", (RGB, {"scene": 0}), *tiles))
    expected = np.full((200, 200, 3), 255, np.uint8)
    expected[:100, :100] = expected[100:, 100:] = RGB[:100, :100]
    assert np.array_equal(read_all(first), RGB)
    assert np.array_equal(read_all(second), expected)


def test_a_stored_pyramid_is_used(tmp_path):
    reduced = np.rint(RGB.reshape(75, 4, 275, 4, 3).mean(axis=(1, 3))).astype(np.uint8)
    path = write_czi(tmp_path / "a.czi", (RGB, {}), (reduced, {}))
    content = path.read_bytes()
    # The library writes no pyramid: make its second tile span the first, as a level's does.
    for axis, stored, spanned in (b"X", 275, 1100), (b"Y", 75, 300):
        old, new = (struct.pack("<4siifi", axis, 0, size, 0, stored) for size in (stored, spanned))
        content = content.replace(old, new)
    path.write_bytes(content)
    with open_slide(path) as slide:
        assert slide.levels == [(1100, 300, 1), (275, 75, 4)]
    assert error_at(path, 4, RGB) < 0.5


def test_channels_are_named_as_such(tmp_path):
    parts = [(RGB[..., :1], {"plane": {"C": channel}}) for channel in range(2)]
    with pytest.raises(SlideError, match="multi-channel image, with 2 channels"):
        open_slide(write_czi(tmp_path / "a.czi", *parts))


def test_without_the_extra_it_is_named(tmp_path, monkeypatch):
    monkeypatch.setattr(czi, "find_spec", lambda _: None)
    with pytest.raises(SlideError, match=r'not supported.*pip install "\.\[czi\]"'):
        open_slide(write_czi(tmp_path / "a.czi", (RGB, {})))
