import numpy as np

from steadyslide.data.tissue.background import mode_range_proportion, sharpest_edge


def grey(values):
    return np.repeat(np.array(values, np.uint8)[..., None], 3, axis=2)


def test_the_mode_range_is_ten_levels_either_way():
    assert mode_range_proportion(grey([[200, 200, 190, 210], [189, 211, 0, 200]])) == 5 / 8
    assert mode_range_proportion(grey([[3, 3, 0, 255]])) == 3 / 4


def test_the_sharpest_edge_is_the_laplacians_largest_magnitude():
    spot = np.full((9, 9), 100)
    spot[4, 4] = 200
    assert sharpest_edge(grey(spot)) == 400
    assert sharpest_edge(grey(np.tile(np.arange(100, 228), (128, 1)))) <= 2
