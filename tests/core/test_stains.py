import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadyslide.core.stains import DAB, HAEMATOXYLIN, mix, optical_density, separate


def test_density_is_the_logarithm_of_the_light_lost_against_the_given_glass():
    rgb = np.array([[[200, 20, 0]]], np.uint8)
    assert optical_density(rgb, (200, 200, 100)).ravel() == pytest.approx([0, 1, 2])


@given(st.floats(0, 0.7), st.floats(0, 0.7))
def test_separation_recovers_the_amounts_on_tinted_glass(haematoxylin, dab):
    glass = (240, 228, 215)
    rgb = np.round(glass * 10.0 ** -(haematoxylin * HAEMATOXYLIN + dab * DAB)).astype(np.uint8)
    amounts = separate(optical_density(rgb[None, None], glass), HAEMATOXYLIN, 3 * DAB)
    assert np.ravel(amounts) == pytest.approx([haematoxylin, dab, 0], abs=0.02)


def test_mixing_follows_beer_and_lambert():
    amounts = np.array([[1, 2]], np.float32)
    assert mix(amounts, [(1, 0, 0), (0, 1, 0)], (200, 200, 90))[0] == pytest.approx([20, 2, 90])
