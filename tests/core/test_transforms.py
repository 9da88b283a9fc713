import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadyslide.core.transforms import Field, Transform, affine


def test_a_point_is_shifted_by_the_field_and_then_mapped():
    field = Field((10, 20), (100, 50), (((0, 0), (8, 0)), ((0, 4), (8, 4))))
    transform = Transform.of(affine([[0, -2], [2, 0]], (1000, 0)), field)
    points = np.array([(10, 20), (35, 45), (500, -500)], float)
    assert transform.forward(points).tolist() == [[960, 20], [906, 74], [2000, 1016]]


@given(st.integers(0, 10**6), st.floats(0, 300))
def test_any_shifts_give_a_transform_with_an_inverse(seed, roughness):
    rng = np.random.default_rng(seed)
    field = Field.of(np.array([5.0, -7]), np.array([30.0, 20]), rng.normal(0, roughness, (6, 9, 2)))
    transform = Transform.of(affine([[0.5, 1], [1.2, -0.4]], (30, -9)), field)
    xs, ys = rng.uniform(-50, 300, (2, 15))
    points = np.dstack(np.meshgrid(xs, ys)).reshape(-1, 2)
    there = transform.forward(points)
    assert transform.inverse(there) == pytest.approx(points, abs=0.01)
    assert np.dstack(transform.on_raster(xs, ys)).reshape(-1, 2) == pytest.approx(there)


def test_only_the_shifts_that_would_fold_are_smoothed():
    shifts = np.random.default_rng(0).uniform(-1, 1, (30, 30, 2)).round(2)
    shifts[5, 5] = 40
    kept = np.array(Field.of(np.zeros(2), np.full(2, 10.0), shifts).shifts)
    assert kept[5, 5, 0] < 10
    assert np.array_equal(kept[15:], shifts[15:])
