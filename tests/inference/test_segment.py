import numpy as np
import pytest
from PIL import Image
from scipy.ndimage import gaussian_filter

from steadyslide.core.geometry import Resolution
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.inference.out_of_domain import profile, validated_ranges
from steadyslide.inference.segment import segment_slide
from steadyslide.io.slides.slide import open_slide
from steadyslide.models.card import Background, PostProcessing
from steadyslide.tasks.cleaning import clean
from steadyslide.tasks.prediction import Predictor
from tests.models import PURPLE, THREE, purple_finder, scene


def segmented(path, bundle, mpp=1.0, **options):
    with open_slide(path, mpp) as slide:
        return segment_slide(slide, find_tissue(slide), bundle, **options)


def saved(folder, image):
    Image.fromarray(image).save(folder / "a.png")
    return folder / "a.png"


def array(raster):
    return np.vstack(list(raster.bands(50)))


@pytest.mark.parametrize(
    "bundle",
    [
        purple_finder(),
        purple_finder(post_processing=PostProcessing(min_object_um2=300, min_hole_um2=300)),
        purple_finder(post_processing=PostProcessing(split_um=24, objects=True, white=0.4)),
        purple_finder("points", post_processing=PostProcessing(smooth_um=4, clear_um=10)),
        purple_finder(classes=THREE),
        purple_finder("tiles"),
        purple_finder("tiles", background=Background(rule="thesis", min_edge=10)),
    ],
)
def test_the_block_size_leaves_no_trace(tmp_path, bundle):
    image = scene(651, 483)[0]
    image[gaussian_filter(np.random.default_rng(0).normal(size=(483, 651)), 5) > 0.05] = PURPLE
    whole, pieced = (
        segmented(saved(tmp_path, image), bundle, 0.83, block_side=side) for side in (4096, 96)
    )
    assert 0.05 < (array(whole.mask) > 0).mean() < 0.6
    assert np.array_equal(array(whole.mask), array(pieced.mask))
    assert np.array_equal(whole.records, pieced.records)
    assert np.array_equal(array(whole.probability), array(pieced.probability))


def test_glass_is_never_the_target_even_for_a_model_that_says_yes_to_all(tmp_path):
    result = segmented(saved(tmp_path, scene()[0]), purple_finder(threshold=1e-6))
    assert array(result.mask)[20:-20, 20:-20].all()
    assert not array(result.mask)[:10].any()
    assert not array(result.probability)[:10].any()


def test_small_objects_and_holes_go_by_area_in_square_micrometres():
    mask = np.zeros((40, 40), bool)
    mask[2:5, 2:5] = mask[2:6, 10:14] = mask[15:35, 15:35] = True
    expected = mask.copy()
    expected[2:5, 2:5] = mask[20:22, 20:22] = False
    mask[25:28, 25:28] = expected[25:28, 25:28] = False
    settings = PostProcessing(min_object_um2=40, min_hole_um2=20)
    assert np.array_equal(clean(mask, settings, Resolution(2)), expected)


def test_rotation_averaging_turns_each_answer_back():
    image = scene()[0][None]
    averaged = purple_finder(post_processing=PostProcessing(rotations=True)).logits(image)
    assert np.allclose(averaged, purple_finder().logits(image), atol=1e-3)


@pytest.fixture(scope="module")
def validated_on_nki(shared):
    bundle, profiles = purple_finder(threshold=1e-6), []
    for path in sorted((shared / "data/epithelium/images").glob("nki*"))[::6]:
        with open_slide(path, 0.5) as slide:
            predictor = Predictor(slide, find_tissue(slide), bundle, slide.grid(1.0))
            profiles.append(profile(predictor))
    return bundle.with_card(validated_ranges=validated_ranges(profiles))


def test_the_warning_is_raised_for_what_is_foreign_and_not_for_another_hospital(
    validated_on_nki, shared, tmp_path
):
    def warning(path, mpp):
        return segmented(path, validated_on_nki, mpp).out_of_domain

    vgh = sorted((shared / "data/epithelium/images").glob("vgh*"))
    assert sum(warning(path, 0.5) is not None for path in vgh) <= 0.1 * len(vgh)
    assert "µm/px" in warning(vgh[0], 4)
    assert "µm/px" in warning(vgh[0], 0.0625)
    assert "brightfield" in warning(shared / "formats/slides/fluorescence-dapi.ndpi", None)
    noise = np.random.default_rng(0).integers(0, 256, (800, 800, 3), np.uint8)
    assert "noisier" in warning(saved(tmp_path, noise), 0.5)
    assert "No tissue" in warning(saved(tmp_path, np.full_like(noise, 244)), 0.5)


def test_a_model_validated_on_reduced_images_takes_a_scan_without_a_warning(tmp_path):
    bundle, path = purple_finder(validated_ranges={"mpp": [4.0, 4.0]}), saved(tmp_path, scene()[0])
    assert segmented(path, bundle, 0.5).out_of_domain is None
    assert "it has 0.1 µm/px" in segmented(path, bundle, 0.1).out_of_domain


def test_the_warning_is_raised_when_a_mild_change_flips_the_prediction(tmp_path):
    image = scene()[0]
    assert segmented(saved(tmp_path, image), purple_finder()).out_of_domain is None
    image[32:-32, 32:-32, 0] = 166  # just on the target's side of 170
    assert "not steady" in segmented(saved(tmp_path, image), purple_finder()).out_of_domain
