import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, label

from steadyslide.tasks.cleaning import split_touching, splitting_reach
from tests.models import dotted


@pytest.mark.parametrize("diameter", [8, 16])
def test_a_crop_with_its_reach_is_cut_as_the_whole_is(diameter):
    mask = gaussian_filter(np.random.default_rng(0).normal(size=(900, 900)), diameter / 4) > 0.02
    whole, reach = split_touching(mask, diameter), splitting_reach(diameter)
    assert label(whole)[1] > 1.1 * label(mask)[1]
    for start in (37, 160, 301):
        part = split_touching(np.ascontiguousarray(mask[start:, start:-50]), diameter)
        assert np.array_equal(
            part[reach:, reach:-reach], whole[start + reach :, start + reach : -50 - reach]
        )


def test_a_lone_oval_stays_whole():
    oval = (dotted([(20, 40)], 8, 40, 80)[1] > 0).repeat(2, 1)
    assert np.array_equal(split_touching(oval, 16), oval)
