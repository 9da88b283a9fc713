import numpy as np
import pytest

from steadyslide.readouts.estimation import MAX_PINK_DEGREES
from tests.readouts.phantoms import BROWN, Phantom, measure, strip
from tests.readouts.real_stains import images, is_ihc, pink_and_share

HAEMATOXYLIN, BLOOD, GREY = (0.65, 0.7, 0.29), (0.25, 0.8, 0.55), (0.58, 0.58, 0.58)


def dense_tissue(folder, *stains, lamp=(240, 240, 240), haematoxylin=HAEMATOXYLIN):
    """Measure a crop with no glass: nuclei, a few gaps, and squares of each further stain."""
    y, x = np.mgrid[:240, :240]
    density = np.where(np.hypot(x % 16 - 8, y % 16 - 8) < 4, 0.8, 0.2)[..., None] * haematoxylin
    for number, stain in enumerate(stains):
        density[48:96, 96 * number :][:, :96] = 0.2 * np.array(haematoxylin) + 0.6 * np.array(stain)
    density[(x % 48 < 5) & (y % 48 < 5)] = 0
    image = (lamp * 10**-density).round().astype(np.uint8)
    return measure(Phantom(np.full((240, 240), 0.5)).save(folder, image))


@pytest.mark.parametrize("lamp", [(240, 240, 240), (225, 215, 150), (190, 225, 235)])
def test_the_stains_decide_whatever_the_colour_of_the_lamp(tmp_path, lamp):
    assert dense_tissue(tmp_path, lamp=lamp).summary["dab_share"] == 0
    share = dense_tissue(tmp_path, BROWN, lamp=lamp).summary["dab_share"]
    assert share == pytest.approx(48 * 96 / 240**2, abs=0.005)
    assert "looks like H&E" in dense_tissue(tmp_path, BLOOD, lamp=lamp).error


@pytest.mark.parametrize("own", [(0.57, 0.77, 0.28), (0.6, 0.66, 0.45)], ids=["purple", "greyish"])
def test_an_unusual_haematoxylin_is_neither_eosin_nor_dab(tmp_path, own):
    assert dense_tissue(tmp_path, haematoxylin=own).summary["dab_share"] == 0
    share = dense_tissue(tmp_path, BROWN, haematoxylin=own).summary["dab_share"]
    assert share == pytest.approx(48 * 96 / 240**2, abs=0.005)


def test_dab_that_a_scanner_shows_as_red_brown_is_measured(tmp_path):
    phantom = strip(half=150, side=480)
    image = (255 * (phantom.image() / 255) ** np.array([1.15, 1.55, 1.4])).astype(np.uint8)
    assert measure(phantom.save(tmp_path, image)).summary["dab_share"] == pytest.approx(
        0.5, abs=0.02
    )


def test_grey_dirt_is_not_dab_and_a_grey_scan_is_refused(tmp_path):
    assert dense_tissue(tmp_path, GREY).summary["dab_share"] == 0
    phantom = strip(half=150, side=480)
    assert "is in grey" in measure(phantom.save(tmp_path, phantom.image()[..., 1])).error


def test_eosin_without_a_gap_is_not_taken_for_white(tmp_path):
    image = np.random.default_rng(0).normal((225, 125, 160), 5, (200, 200, 3)).astype(np.uint8)
    assert "looks like H&E" in measure(Phantom(np.zeros((200, 200))).save(tmp_path, image)).error


def test_one_pink_spot_does_not_refuse_a_slide_and_one_stained_spot_is_found(tmp_path):
    phantom = Phantom(np.pad(np.full((300, 6000), 0.5), 50, constant_values=np.nan))
    dab, nuclei = np.zeros((2, 400, 6100))
    # Outside the evenly spread fields; the nuclei make DAB look grey.
    dab[100:200, 5150:5250], nuclei[100:150, 5150:5250] = 0.45, 0.6
    image = phantom.image(dab, nuclei)
    image[100:200, 300:400] = 230, 120, 170
    share = measure(phantom.save(tmp_path, image)).summary["dab_share"]
    assert share == pytest.approx(100 * 100 / (300 * 6000), rel=0.05)


def test_no_real_ihc_is_near_refusal(shared):
    entries = [one for name in ("t_cells", "epidermis", "sections") for one in images(shared, name)]
    pinks = [pink_and_share(one.slide, one.mpp)[0] for one in entries if is_ihc(one)]
    assert len(pinks) == 39
    assert max(pinks) < MAX_PINK_DEGREES - 1


@pytest.mark.parametrize("name", ["nuclei", "lymphoma", "rescans", "protocols"])
def test_real_haematoxylin_and_eosin_is_refused_or_has_no_dab(shared, name):
    found = [pink_and_share(one.slide, one.mpp) for one in images(shared, name)[::5]]
    assert all(pink > MAX_PINK_DEGREES or share <= 0.01 for pink, share in found)
