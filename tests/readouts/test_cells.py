from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from scipy.spatial import KDTree
from scipy.spatial.distance import pdist

from steadyslide.core.morphology import peaks
from steadyslide.evaluation.stress import SIMULATIONS
from steadyslide.readouts.result import MeasureSettings
from tests.readouts.phantoms import Phantom, dark_discs, lymphocytes, measure, strip
from tests.readouts.real_cells import crops, f_score, points, rescanned, score, tone_alone


@pytest.mark.parametrize("nucleus", [None, 0.6, 0.25], ids=["solid", "dark ring", "pale ring"])
def test_touching_cells_are_counted_and_unstained_nuclei_are_not(tmp_path, nucleus):
    phantom = strip(degrees=25)
    image, cells = lymphocytes(phantom, 4, nucleus)
    found = points(measure(phantom.save(tmp_path, image), "cd8"))
    assert len(found) == pytest.approx(len(cells), rel=0.07)
    assert KDTree(cells).query(found)[0].max() < 5


def test_counts_and_densities_follow_the_band_width(tmp_path):
    # The epithelium spans rows 250 to 400, and the stroma goes on to row 620.
    phantom = strip()
    image, cells = lymphocytes(phantom, 5)
    settings = MeasureSettings(cells={"band_um": 80})
    summary = measure(phantom.save(tmp_path, image), "cd3", settings=settings).summary
    names = "epithelium", "band", "stroma"
    counts = np.histogram(cells[:, 1], (250, 400, 480, 620))[0]
    areas = 0.56 * np.array([0.15, 0.08, 0.14])
    for key, true in ("cells", counts), ("area_mm2", areas), ("cells_per_mm2", counts / areas):
        assert summary[key] == pytest.approx(dict(zip(names, true, strict=True)), rel=0.04)


def test_an_even_brown_patch_holds_no_cells(tmp_path):
    phantom = strip(half=150, side=480)
    patch = 0.4 * np.exp(-((np.hypot(*np.mgrid[-240:240, -240:240]) / 70) ** 2))
    assert not len(points(measure(phantom.save(tmp_path, phantom.image(patch)), "cd3")))


@given(arrays(np.float32, (12, 12), elements=st.sampled_from([0, 1, 2])))
def test_peaks_keep_their_distance_and_include_a_highest_pixel(values):
    found = peaks(values, np.ones(values.shape, bool), 3)
    assert values[found].max() == values.max()
    assert (pdist(np.argwhere(found)) > 3).all()


def test_nuclei_that_overlap_a_cell_do_not_split_it(tmp_path):
    phantom, image = dark_discs(4.5)
    assert len(points(measure(phantom.save(tmp_path, image), "cd3"))) == 120


def test_a_cell_on_the_last_partial_pixel_is_counted(tmp_path):
    phantom = Phantom(np.full((801, 801), -1.0))  # 200.25 µm
    phantom.height[:400] = np.nan
    y, x = np.mgrid[:801, :801]
    entry = phantom.save(tmp_path, phantom.image(0.8 * (np.hypot(x - 400, y - 801) < 16)))
    assert len(points(measure(replace(entry, mpp=0.25), "cd3"))) == 1


def test_real_cells_are_found_and_their_count_holds_under_other_tone_curves(shared, tmp_path):
    clean = score(crops(shared), tmp_path)
    assert f_score(clean) >= 0.8
    for number, scanner in enumerate(map(tone_alone, SIMULATIONS["test"]["scanner"][:2])):
        rows = score(rescanned(crops(shared), scanner, folder := tmp_path / str(number)), folder)
        assert rows[:, 3].sum() == pytest.approx(clean[:, 3].sum(), rel=0.08)
