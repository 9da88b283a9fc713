import numpy as np
import shapely

from steadyslide.io.annotations.keyholes import keyhole_outline
from tests.io.annotations.files import square


def test_one_outline_has_the_area_of_the_polygon_and_short_cuts():
    holes = [square(x, y, 2) for x in range(2, 40, 4) for y in range(2, 40, 4)]
    polygon = shapely.Polygon(square(0, 0, 42), holes)
    x, y = keyhole_outline(polygon).T
    assert abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2 == 42**2 - 100 * 4
    cuts = np.hypot(x - np.roll(x, 1), y - np.roll(y, 1)).sum() - polygon.length
    assert cuts < 100 * 2 * 3
