"""Scenes are drawn at 8 µm/px, so that every pixel's truth is known."""

import cv2
import numpy as np
import pytest
from scipy import ndimage

from steadyslide.data.tissue.detection import detect_tissue
from tests.io.slides.made import GLASS

SIDE = 400
EOSIN, PALE_IHC, DAB = (215, 120, 180), (229, 230, 238), (70, 40, 20)


def disc(x=200, y=200, radius=80):
    return cv2.circle(np.zeros((SIDE, SIDE), np.uint8), (x, y), radius, 1, -1) > 0


def scene(tissue, colour=EOSIN, glass=GLASS, texture=0.25, noise=0.5):
    rng = np.random.default_rng(0)
    density = tissue * rng.normal(1, texture, tissue.shape).clip(0.3)
    rgb = np.multiply(glass, np.divide(colour, GLASS) ** density[..., None])
    return np.rint(rgb + rng.normal(0, noise, rgb.shape)).clip(0, 255).astype(np.uint8)


def assert_found(overview, truth, margin=1):
    mask = detect_tissue(overview, 8.0).mask
    assert (truth & ~mask).sum() <= 0.002 * truth.sum()
    assert not (mask & ~ndimage.binary_dilation(truth, np.ones((3, 3)), margin)).any()


@pytest.mark.parametrize("colour", [EOSIN, PALE_IHC, DAB, (70, 80, 160), (205, 70, 85)])
@pytest.mark.parametrize("glass", [GLASS, (255, 255, 255), (215, 212, 200)])
@pytest.mark.parametrize("texture", [0, 0.25])
def test_tissue_of_any_stain_is_found_with_a_tight_edge(colour, glass, texture):
    overview = scene(disc(), colour, glass, texture)
    assert_found(overview, disc())
    assert detect_tissue(overview, 8.0)[1] == pytest.approx(glass, abs=1)


def test_a_noisy_camera_and_a_lossy_level_leave_the_glass_clear():
    assert_found(scene(disc(), noise=3), disc(), margin=2)
    _, jpeg = cv2.imencode(".jpg", scene(disc()), [cv2.IMWRITE_JPEG_QUALITY, 80])
    mask = detect_tissue(cv2.imdecode(jpeg, cv2.IMREAD_COLOR), 8.0).mask
    assert mask[disc()].all()
    assert mask.sum() < disc(radius=81).sum()  # ringing may reach further, but not on average


def test_a_grey_image_has_tissue_too():
    assert_found(scene(disc())[..., [1, 1, 1]], disc())


def test_fat_is_kept_and_a_wide_gap_is_not():
    membranes = np.zeros((SIDE, SIDE), bool)
    membranes[100:301:10, 100:301] = membranes[100:301, 100:301:10] = True
    fat = ndimage.binary_fill_holes(membranes)
    assert_found(scene(membranes, PALE_IHC), fat)
    assert_found(scene(disc() & ~disc(radius=40)), disc() & ~disc(radius=40))


def test_a_tiny_biopsy_is_found_and_dust_is_not():
    biopsy = disc(50, 300, 6)
    assert_found(scene(biopsy | disc(90, 90, 1) | disc(300, 20, 2), PALE_IHC), biopsy)


@pytest.mark.parametrize("ink", [(20, 60, 190), (30, 140, 100), (25, 25, 30), (220, 35, 45)])
def test_a_pen_mark_around_the_tissue_is_dropped(ink):
    overview = scene(disc())
    stroke = cv2.circle(np.zeros((SIDE, SIDE), np.float32), (200, 200), 130, 1, 30)
    opacity = cv2.GaussianBlur(stroke, (0, 0), 1.5)[..., None]
    assert_found((overview * (1 - opacity) + opacity * ink).astype(np.uint8), disc())


def test_a_coverslip_edge_is_dropped_and_a_strip_of_epithelium_is_not():
    tissue = disc()
    tissue[20:28, 60:340] = True
    overview = scene(tissue, PALE_IHC)
    cv2.polylines(overview, [np.array([(20, 0), (26, 380), (399, 372)])], False, (110, 110, 112), 5)
    assert_found(overview, tissue)


@pytest.mark.parametrize("colour", [EOSIN, PALE_IHC])
def test_shaded_unscanned_and_padded_glass_is_dropped(colour):
    shade = np.linspace(1, 0.75, SIDE)[:, None] * np.linspace(0.93, 1, SIDE)
    overview = np.rint(scene(disc(), colour) * shade[..., None]).astype(np.uint8)
    overview[:, :60], overview[:40, 300:] = 255, 0
    assert_found(overview, disc())


@pytest.mark.parametrize("side", [1, 3, 40, SIDE])
def test_an_image_can_be_all_tissue_or_all_glass(side):
    everywhere = np.ones((side, side), bool)
    mask, glass, _, _ = detect_tissue(scene(everywhere), 8.0)
    assert mask.all()
    assert glass is None
    assert not detect_tissue(scene(~everywhere), 8.0)[0].any()


@pytest.mark.parametrize(
    "glass", [(244, 231, 201), (250, 225, 170), (200, 250, 250), (215, 228, 185), (245, 225, 235)]
)
@pytest.mark.parametrize("colour", [EOSIN, PALE_IHC, DAB])
def test_tinted_glass_is_neither_tissue_nor_ink(glass, colour):
    found = detect_tissue(scene(disc(), colour, glass), 8.0)
    assert_found(scene(disc(), colour, glass), disc())
    assert found.glass_rgb == pytest.approx(glass, abs=1)
    assert not found.ink.any()
    assert not detect_tissue(scene(np.zeros((60, 60), bool), glass=glass), 8.0).mask.any()


def test_a_photograph_whose_cast_drifts_to_the_corners_keeps_its_glass():
    strip = np.zeros((46, 61), bool)
    strip[20:28] = True
    y, x = np.meshgrid(np.linspace(-1, 1, 46), np.linspace(-1, 1, 61), indexing="ij")
    light = 1 - (x**2 + y**2)[..., None] / 2 * (0.2, 0.14, 0.1)
    assert_found(np.rint(scene(strip, DAB) * light).astype(np.uint8), strip)


@pytest.mark.parametrize("wall", [(240, 239, 242), (241, 240, 242)])
def test_fat_is_found_by_walls_that_are_too_faint_to_be_stained(wall):
    walls = np.zeros((SIDE, SIDE), bool)
    walls[100:301:10, 100:301] = walls[100:301, 100:301:10] = True
    mask = detect_tissue(scene(walls, wall, texture=0, noise=0.3), 8.0).mask
    assert mask[100:301, 100:301].all()
    assert mask.sum() < 1.02 * 201**2


@pytest.mark.parametrize("colour", [(135, 115, 112), DAB])
def test_a_long_strip_of_greyish_or_even_dab_is_no_coverslip_edge_and_no_pen(colour):
    strip = np.zeros((SIDE, SIDE), bool)
    strip[20:32, 60:340] = True
    overview = np.where(strip[..., None], scene(strip, colour, texture=0.02), scene(disc()))
    assert_found(overview, strip | disc())


@pytest.mark.parametrize(
    "ink", [(205, 40, 65), (20, 150, 120), (30, 60, 190), (110, 40, 160), (240, 130, 30)]
)
def test_a_streaky_pen_is_dropped_on_glass_and_over_tissue(ink):
    amount = np.zeros((SIDE, SIDE), np.float32)
    amount[20:380, 30:50] = 1
    amount[190:210, 50:180] = 0.7
    amount[60:340, 340:370] = np.resize([0.5, 0.5, 0, 0, 0], 280)[:, None]
    amount = cv2.GaussianBlur(amount, (0, 0), 0.7)
    overview = scene(disc(), (200, 140, 190)) * np.divide(ink, GLASS) ** amount[..., None]
    found = detect_tissue(np.rint(overview).astype(np.uint8), 8.0)
    assert not found.mask[amount > 0.1].any()
    assert found.mask[disc() & ~ndimage.binary_dilation(amount > 0.1, iterations=8)].all()
    assert found.ink[amount > 0.1].all()


def test_even_tissue_that_a_pen_touches_is_kept():
    overview = scene(disc(), texture=0)
    overview[40:360, 100:122] = (30, 140, 100)
    assert detect_tissue(overview, 8.0).mask[disc(radius=70)].all()


def test_a_corner_of_glass_too_small_to_tell_is_tissue_whether_or_not_it_is_burnt_out():
    for corner in [255, 240]:
        overview = scene(np.ones((16, 16), bool))
        overview[-4:, -4:] = corner
        assert detect_tissue(overview, 7.0).mask.all()
