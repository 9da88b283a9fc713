import cv2
import numpy as np
import pytest

from steadyslide.settings.training import RunSettings
from steadyslide.training.distortions import THESIS_MPP, Distorter
from tests.models import scene

IMAGES = np.repeat(scene()[0][None, 200:264, 150:214].astype(np.float32), 6, 0)


def distorter(distortion, mpp=THESIS_MPP, **run):
    return Distorter(RunSettings(distortion=distortion, alpha=1, **run), mpp, 64)


def distorted(distortion, images=IMAGES, **run):
    maker = distorter(distortion, **run)
    draws = maker.draw(np.random.default_rng(0), len(images))
    return np.asarray(maker.apply(images, draws)), draws


@pytest.mark.parametrize(
    ("name", "colour", "contrast", "brightness", "kernel", "sigma"),
    [
        ("d1", [5, 0, 5], [0.8, 1.2], [0.7, 1.3], None, None),
        ("d2", [5, 0, 5], [0.8, 1.2], [0.7, 1.3], 5, 1),
        ("d3", [20, 0, 20], [0.6, 1.6], [0.5, 1.5], 5, 5),
        ("d4", [20, 20, 20], [0.6, 1.6], [0.5, 1.5], 9, 5),
    ],
)
def test_draws_fill_the_ranges_of_table_4_7(name, colour, contrast, brightness, kernel, sigma):
    draws = distorter(name).draw(np.random.default_rng(0), 5000)
    assert np.abs(draws["shift"]).max((0, 1, 2)) == pytest.approx(colour, abs=0.1)
    for key, limits in (("contrast", contrast), ("brightness", brightness)):
        assert [draws[key].min(), draws[key].max()] == pytest.approx(limits, abs=0.01)
    if kernel is None:
        assert "sigma" not in draws
    else:
        assert (2 * draws["radius"].max() + 1, draws["sigma"].max()) == pytest.approx(
            (kernel, sigma), 0.01
        )


def test_blur_is_each_images_own_gaussian():
    images, draws = distorted("d4", only="blur")
    for image, sigma in zip(images, draws["sigma"].ravel(), strict=True):
        expected = cv2.GaussianBlur(IMAGES[0], (9, 9), float(sigma))
        assert np.abs(image - expected)[4:-4, 4:-4].max() < 0.01


def test_blur_keeps_its_size_in_micrometres():
    draws = distorter("d4", mpp=2 * THESIS_MPP).draw(np.random.default_rng(0), 5000)
    assert (draws["radius"].max(), draws["sigma"].max()) == pytest.approx((2, 2.5), 0.01)


def test_an_ablation_changes_one_property():
    images, draws = distorted("d3", only="brightness")
    assert np.allclose(images, (IMAGES * draws["brightness"]).clip(0, 255))


def test_stain_changes_tissue_differently_in_each_image_and_leaves_glass_clear():
    images, _ = distorted("stain", only="colour")
    assert images.mean((1, 2)).std(0).min() > 5
    assert distorted("stain", np.full_like(IMAGES, 255), only="colour")[0].min() > 254


def test_a_local_distortion_spares_some_places():
    whole, _ = distorted("d3", only="brightness")
    local, _ = distorted("d3", only="brightness", local=True)
    assert 0.1 < np.isclose(local, IMAGES).mean() < 0.7
    assert 0.1 < np.isclose(local, whole).mean() < 0.7
