import json

import cv2
import numpy as np
import pytest
import shapely

from steadyslide.readouts.result import MeasureSettings
from tests.readouts.phantoms import Phantom, arc, height_errors, measure, plane, strip


def drifting(along):
    return 0.5 + 0.3 * np.sin(along / 125)


def lengths(outcome):
    return outcome.summary["length_mm_by_third"]


@pytest.mark.parametrize(
    "draw",
    [
        lambda: strip(degrees=143, swell=0.3, wave=40, reach=drifting),
        lambda: strip(degrees=250, ridges=20, reach=drifting),
        lambda: arc(degrees=150, swell=0.2, turn=40, reach=drifting),
        lambda: arc(lumen=True, swell=0.2, reach=drifting),
    ],
    ids=["wavy", "rete ridges", "arc", "ring around a lumen"],
)
def test_height_and_length_match_the_formula(tmp_path, draw):
    phantom = draw()
    outcome = measure(phantom.save(tmp_path))
    assert np.abs(height_errors(phantom, outcome)).mean() < 0.03
    assert sum(lengths(outcome).values()) == pytest.approx(phantom.length_um / 1000, rel=0.05)
    assert lengths(outcome)["not_measurable"] < 0.05


def test_thirds_share_and_regions_of_a_strip_that_the_image_cuts(tmp_path):
    steps = np.array([0, 0.2, 0.5, 0.9])
    phantom = strip(half=500, reach=lambda along: steps[np.digitize(along, (-200, 0, 200))])
    outcome = measure(phantom.save(tmp_path))
    expected = {"negative": 0.2, "lower": 0.2, "middle": 0.2, "upper": 0.2, "not_measurable": 0}
    assert lengths(outcome) == pytest.approx(expected, abs=0.012)
    assert outcome.summary["dab_share"] == pytest.approx(steps.mean(), abs=0.01)
    assert outcome.summary["area_mm2"]["epithelium"] == pytest.approx(0.8 * 0.15, rel=0.01)
    profile = list(outcome.summary["dab_share_by_tenth"].values())
    assert profile[::3] == pytest.approx([0.75, 0.5, 0.25, 0], abs=0.05)
    features = json.loads((outcome.folder / "measurements.geojson").read_text())["features"]
    regions = [shapely.geometry.shape(feature["geometry"]) for feature in features]
    assert all(region.is_valid for region in regions)
    assert sum(region.area for region in regions) == pytest.approx(800 * 150, rel=0.03)
    at_right = features[np.argmax(shapely.contains_xy(regions, 700, 320))]["properties"]
    assert at_right["classification"]["name"] == "p16: upper"
    assert at_right["measurements"]["stained_height"] == pytest.approx(0.9, abs=0.03)


@pytest.mark.parametrize(
    ("layers", "height"),
    [([(0, 0.3), (0.6, 1)], 0.3), ([(0, 0.4), (0.47, 0.8)], 0.8), ([(0.4, 1)], 0)],
    ids=["a wide gap ends it", "a narrow gap does not", "surface only"],
)
def test_only_staining_that_rises_from_the_base_counts(tmp_path, layers, height):
    phantom = strip(half=150, side=480)
    dab = sum(0.5 * ((phantom.height >= low) & (phantom.height < high)) for low, high in layers)
    summary = measure(phantom.save(tmp_path, phantom.image(dab))).summary
    assert summary["mean_stained_height"] == pytest.approx(height, abs=0.03)
    assert any("does not rise" in text for text in summary["warnings"]) == (height < 0.5)


@pytest.mark.parametrize("around", [-1, np.nan], ids=["in stroma", "detached"])
def test_an_island_is_not_measurable_but_has_a_share(tmp_path, around):
    at = plane(480, 30)
    height = np.where((np.abs(at.real) < 150) & (np.abs(at.imag) < 40), 0.5, around)
    height[np.abs(at) > 220] = np.nan
    outcome = measure(Phantom(height, reach=1).save(tmp_path))
    assert sum(lengths(outcome).values()) == lengths(outcome)["not_measurable"]
    assert lengths(outcome)["not_measurable"] == pytest.approx(0.3, rel=0.12)
    assert outcome.summary["dab_share"] > 0.98
    assert "can't be told apart" in outcome.summary["warnings"][0]


def test_a_tangential_cut_is_not_measurable(tmp_path):
    settings = MeasureSettings(p16={"max_thickness_um": 100})
    outcome = measure(strip(half=150, side=480).save(tmp_path), settings=settings)
    assert lengths(outcome)["not_measurable"] == pytest.approx(0.3, rel=0.05)
    assert outcome.summary["mean_stained_height"] is None


@pytest.mark.parametrize("top", [0.93, 1.2], ids=["short of the surface", "over the glass"])
def test_a_loose_outline_with_a_hole_is_still_measured(tmp_path, top):
    phantom = strip(degrees=70, half=150, side=600)
    loose = (phantom.height >= -0.04) & (phantom.height <= top)
    loose &= np.abs(plane(600, 70) + 40j) > 15
    outcome = measure(phantom.save(tmp_path, mask=loose))
    within_outline = (0.04 + 0.5) / (0.04 + min(top, 1))
    assert outcome.summary["mean_stained_height"] == pytest.approx(within_outline, abs=0.02)
    assert lengths(outcome)["middle"] == pytest.approx(0.3, rel=0.08)


@pytest.mark.parametrize("seed", [0, 8, 80])
def test_stretches_of_a_ragged_mask_are_valid_and_cover_it_once(tmp_path, seed):
    rng = np.random.default_rng(seed)
    side = int(rng.integers(60, 900))

    def noise(bumps):
        return cv2.resize(rng.standard_normal((bumps, bumps)), (side, side), interpolation=2)

    height = noise(rng.integers(2, 8)) * rng.uniform(0.5, 2) + 0.3
    phantom = Phantom(height + noise(rng.integers(10, 60)) * rng.choice([0, 0.05, 0.3]), 0.5)
    holed = phantom.epithelium & (noise(20) < rng.choice([1, 2, 9]))
    blocky = np.kron(holed[::16, ::16], np.ones((16, 16), bool))[:side, :side]
    outcome = measure(phantom.save(tmp_path, mask=blocky))
    regions = shapely.from_geojson((outcome.folder / "measurements.geojson").read_text()).geoms
    assert all(region.is_valid for region in regions)
    area = 1e6 * outcome.summary["area_mm2"]["epithelium"]
    assert sum(region.area for region in regions) == pytest.approx(area, rel=0.05)
