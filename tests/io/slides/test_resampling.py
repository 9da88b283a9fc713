import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from steadyslide.core.geometry import Box
from steadyslide.io.slides.resampling import resample

SOURCE = Box(-40, -40, 1500, 1500)
NOISE = np.random.default_rng(0).integers(0, 256, (1500, 1500, 3), np.uint8)
steps = st.sampled_from([0.99, 1, 1.002, 2, 2.004, 3, 4.001]) | st.floats(0.07, 9)
edges = st.integers(0, 70)


def fetch_from(image):
    return lambda box: image[box.within(SOURCE)]


@given(steps, steps, st.booleans(), st.builds(Box, edges, edges, *[st.integers(1, 80)] * 2))
def test_a_pixel_is_the_same_in_any_box(step_x, step_y, is_square, box):
    step_y = step_x if is_square else step_y
    whole = Box(0, 0, 150, 150)
    expected = resample(fetch_from(NOISE), whole, step_x, step_y)[box.within(whole)]
    assert np.array_equal(resample(fetch_from(NOISE), box, step_x, step_y), expected)


@pytest.mark.parametrize("step", [0.3, 1.002, 1.098, 2, 2.004, 2.2, 4.39, 8.7])
def test_a_ramp_keeps_its_place(step):
    ramp = np.broadcast_to(np.arange(-80, 2920, 2).clip(0, 255)[:, None], NOISE.shape).astype(
        np.uint8
    )
    count = int(120 / step)
    row = resample(fetch_from(ramp), Box(0, 0, count, 1), step, step)[0, 4:, 0]
    error = row / 2 - ((np.arange(4, count) + 0.5) * step - 0.5)
    assert np.abs(error).max() <= 0.6
    assert abs(error.mean()) <= 0.15


@pytest.mark.parametrize("step", [2.004, 2.2, 4.39, 8.7])
def test_shrinking_averages_a_chequerboard_to_grey(step):
    board = np.repeat(np.indices((1500, 1500)).sum(axis=0)[..., None] % 2 * 255, 3, axis=2)
    pixels = resample(fetch_from(board.astype(np.uint8)), Box(0, 0, 100, 100), step, step)
    assert np.abs(pixels - 127.5).max() < 8
