import io
import struct

import numpy as np
import pytest
import tifffile
from openslide import OpenSlide
from PIL import Image, ImageCms

from steadyslide.core.geometry import Box
from steadyslide.io.slides.slide import open_slide
from tests.io.slides.made import difference, picture, read_all, write_svs

SRGB = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
# sRGB with its red and blue primaries exchanged.
SWAPPED = SRGB.replace(b"rXYZ", b"....").replace(b"bXYZ", b"rXYZ").replace(b"....", b"bXYZ")


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.tif", "a.svs"])
def test_an_embedded_profile_is_applied(tmp_path, name):
    for path, icc in ((tmp_path / f"plain-{name}", None), (tmp_path / name, SWAPPED)):
        if name == "a.svs":
            write_svs(path, picture(), iccprofile=icc)
        else:
            Image.fromarray(picture()).save(path, icc_profile=icc)
    expected = read_all(tmp_path / f"plain-{name}")[..., ::-1]
    assert difference(read_all(tmp_path / name), expected).max() <= 1


@pytest.mark.parametrize(("icc", "warns"), [(SRGB, False), (struct.pack(">I", 300) * 75, True)])
def test_an_srgb_or_damaged_profile_changes_nothing(tmp_path, caplog, icc, warns):
    tifffile.imwrite(tmp_path / "a.tif", picture(), iccprofile=icc)
    assert np.array_equal(read_all(tmp_path / "a.tif"), picture())
    assert ("ICC" in caplog.text) is warns


@pytest.mark.parametrize("name", ["a.png", "a.jpg", "a.svs"])
@pytest.mark.parametrize("icc", [bytes(600), SWAPPED[:200]], ids=["blank", "cut short"])
def test_a_damaged_profile_is_only_a_warning(tmp_path, caplog, name, icc):
    for path, profile in ((tmp_path / f"plain-{name}", None), (tmp_path / name, icc)):
        if name == "a.svs":
            write_svs(path, picture(), iccprofile=profile)
        else:
            Image.fromarray(picture()).save(path, icc_profile=profile)
    assert np.array_equal(read_all(tmp_path / name), read_all(tmp_path / f"plain-{name}"))
    assert f"{name} has a damaged ICC profile" in caplog.text


def test_a_scanners_profile_gives_littlecms_colours(shared):
    path, box = shared / "formats/slides/ihc-jpeg2000.svs", Box(7900, 7000, 400, 400)
    with OpenSlide(path) as reference, open_slide(path) as slide:
        stored = reference.read_region(box[:2], 0, box[2:]).convert("RGB")
        expected = ImageCms.profileToProfile(
            stored, reference.color_profile, io.BytesIO(SRGB), ImageCms.Intent.RELATIVE_COLORIMETRIC
        )
        first, remembered = (slide.read(slide.grid(0.5026), box) for _ in range(2))
    assert difference(first, np.asarray(stored)).mean() > 3
    assert difference(first, np.asarray(expected)).max() <= 1
    assert np.array_equal(first, remembered)
