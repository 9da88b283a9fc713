import pytest
import tifffile

from steadyslide.core.errors import SlideError
from steadyslide.io.slides.backends import vsi
from steadyslide.io.slides.files import group_slides, list_files
from steadyslide.io.slides.slide import open_slide
from tests.io.slides.made import error_at, picture, write_svs

RGB = picture(1100, 600)


@pytest.fixture
def with_companions(tmp_path):
    (tmp_path / "_a_/stack1").mkdir(parents=True)
    (tmp_path / "_a_/stack1/frame_t.ets").write_bytes(b"SIS\0")
    return write_svs(tmp_path / "a.vsi", RGB, subsampling=(1, 1))


def test_previews_are_never_read_as_the_scan(tmp_path):
    tifffile.imwrite(tmp_path / "a.vsi", RGB)
    with pytest.raises(SlideError, match=r"only previews.*_a_.*convert"):
        open_slide(tmp_path / "a.vsi")


def test_without_the_extra_the_way_out_is_named(with_companions, monkeypatch):
    monkeypatch.setattr(vsi, "find_spec", lambda _: None)
    assert list(group_slides(list_files(with_companions.parent))) == [with_companions]
    with pytest.raises(SlideError, match=r'pip install "\.\[vsi\]".*convert it to OME-TIFF'):
        open_slide(with_companions)


def test_what_slideio_reads_is_placed_right(with_companions, monkeypatch):
    """There is no real VSI to test on, so slideio reads an SVS through the same calls."""
    pytest.importorskip("slideio")
    monkeypatch.setattr(vsi, "DRIVER", "SVS")
    with open_slide(with_companions) as slide:
        assert (slide.format, slide.mpp) == ("olympus", pytest.approx((0.5, 0.5)))
        assert slide.levels == [(1100, 600, 1), (275, 150, 4)]
    assert max(error_at(with_companions, factor, RGB) for factor in (1, 4)) < 5
