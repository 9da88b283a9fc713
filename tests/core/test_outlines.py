import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from steadyslide.core.geometry import Grid
from steadyslide.core.outlines import trace_outlines

masks = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=14), fill=st.nothing())


def traced(mask, rows):
    bands = (mask[y : y + rows] for y in range(0, len(mask), rows))
    grid = Grid(mask.shape[1], mask.shape[0], 4, 3)
    return [polygon for some in trace_outlines(bands, grid) for polygon in some]


@given(masks, st.integers(1, 15))
def test_valid_polygons_hold_exactly_the_masks_pixel_centres(mask, rows):
    polygons = traced(mask, rows)
    whole = shapely.MultiPolygon(polygons)
    y, x = np.indices(mask.shape) + 0.5
    assert whole.is_valid
    assert (shapely.contains_xy(whole, 4 * x, 3 * y) == mask).all()
    assert len(polygons) == len(traced(mask, 99))


def test_polygons_come_as_they_close_and_a_hole_waits_for_its_shell(monkeypatch):
    monkeypatch.setattr("steadyslide.core.outlines._RINGS_AT_ONCE", 0)
    mask = np.ones((40, 12), bool)
    mask[2:9, 2:9] = mask[20:24, 2:6] = False
    mask[4:7, 4:7] = True  # an island in the first hole
    bands = (mask[y : y + 5] for y in range(0, 40, 5))
    found = [
        [len(one.interiors) for one in some] for some in trace_outlines(bands, Grid(12, 40, 1, 1))
    ]
    assert list(filter(None, found)) == [[0], [2]]


def test_a_hole_survives_a_seam():
    mask = np.ones((30, 30), bool)
    mask[10:20, 10:20] = False
    (polygon,) = traced(mask, 15)
    assert len(polygon.interiors) == 1
    assert abs(polygon.area / 12 - 800) < 20
