import numpy as np
import pytest
import shapely
from hypothesis import assume, example, given
from hypothesis import strategies as st

from steadyslide.io.annotations.polygons import enclosed, rounded

outlines = st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)), min_size=3, max_size=14)


def turns_around(outline, points):
    rays = (outline @ [1, 1j])[None] - (points @ [1, 1j])[:, None]
    return np.round(np.angle(np.roll(rays, -1, axis=1) / rays).sum(axis=1) / (2 * np.pi))


def test_a_bow_tie_keeps_both_lobes():
    assert enclosed(np.array([(0, 0), (10, 10), (10, 0), (0, 10)])).area == 50


@given(outlines)
@example([(9, 9), (0, 0), (0, 9), (9, 9), (0, 0), (9, 0)])
def test_repair_keeps_exactly_what_the_outline_winds_around(outline):
    outline, points = np.array(outline), np.random.default_rng(0).uniform(0, 12, (500, 2))
    expected = turns_around(outline, points) != 0
    assume(expected.any())
    repaired = enclosed(outline)
    assert repaired.is_valid
    assert (shapely.contains_xy(repaired, *points.T) == expected).all()


def test_a_scribble_is_refused_rather_than_repaired_for_hours():
    with pytest.raises(ValueError, match="crosses itself too often"):
        enclosed(np.random.default_rng(0).uniform(0, 1000, (3000, 2)))


@given(outlines)
def test_rounded_geometry_is_valid_and_on_the_grid(outline):
    (result,) = rounded([shapely.Polygon(np.array(outline) / 170)], decimals=2)
    assert result.is_valid
    coordinates = shapely.get_coordinates(result)
    assert (coordinates == coordinates.round(2)).all()
