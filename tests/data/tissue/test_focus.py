import cv2
import numpy as np
import pytest
from PIL import Image

from steadyslide.data.tissue.focus import check_focus
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.io.slides.slide import open_slide


def focus_of(path, mpp):
    with open_slide(path, mpp) as slide:
        return check_focus(slide, find_tissue(slide))


@pytest.mark.parametrize("sigma", [3, 8])
def test_the_blurred_half_of_a_noisy_scan_is_found(tmp_path, sigma):
    rng = np.random.default_rng(0)
    rgb = np.full((512, 1024, 3), (225, 160, 200), np.uint8)
    for centre in rng.integers(0, (1024, 512), (1500, 2)).tolist():
        cv2.circle(rgb, centre, 6, (90, 50, 140), -1)
    rgb[:, 512:] = cv2.GaussianBlur(rgb, (0, 0), sigma)[:, 512:]
    Image.fromarray((rgb + rng.normal(0, 2, rgb.shape)).astype(np.uint8)).save(tmp_path / "a.bmp")
    focus = focus_of(tmp_path / "a.bmp", 0.5)
    assert focus.share == 0.5
    assert all(field.x >= 512 for field in focus.blurred)
    assert focus_of(tmp_path / "a.bmp", 4) is None


def test_only_the_real_field_that_is_out_of_focus_is_blurred(shared):
    folder = shared / "data/rescans/images"
    assert focus_of(folder / "focuspath_out-of-focus.jpg", 0.25).share > 0.5
    for path in [folder / "focuspath_in-focus.jpg", *folder.glob("mitos_*")]:
        assert focus_of(path, 0.25).share == 0
