import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays

from steadyslide.geometry import Grid
from steadyslide.inference.outlines import trace_outlines

masks = arrays(bool, array_shapes(min_dims=2, max_dims=2, max_side=14), fill=st.nothing())


def traced(mask, rows):
    bands = (mask[y : y + rows] for y in range(0, len(mask), rows))
    return trace_outlines(bands, Grid(mask.shape[1], mask.shape[0], 4, 3))


@given(masks, st.integers(1, 15))
def test_valid_polygons_hold_exactly_the_masks_pixel_centres(mask, rows):
    polygons = traced(mask, rows)
    whole = shapely.MultiPolygon(polygons)
    y, x = np.indices(mask.shape) + 0.5
    assert whole.is_valid
    assert (shapely.contains_xy(whole, 4 * x, 3 * y) == mask).all()
    assert len(polygons) == len(traced(mask, 99))


def test_a_hole_survives_a_seam():
    mask = np.ones((30, 30), bool)
    mask[10:20, 10:20] = False
    (polygon,) = traced(mask, 15)
    assert len(polygon.interiors) == 1
    assert abs(polygon.area / 12 - 800) < 20
