import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st
from scipy.optimize import linear_sum_assignment
from scipy.spatial.distance import cdist

from steadyslide.core.matching import match_outlines, match_points

places = st.lists(st.tuples(st.integers(0, 12), st.integers(0, 12)), max_size=12)


@given(places, places, st.randoms())
def test_at_every_threshold_the_hits_are_as_many_as_can_be(found, true, random):
    found, true = (np.array(some, float).reshape(-1, 2) for some in (found, true))
    confidence = np.array([random.choice([0.2, 0.5, 0.9]) for _ in found])
    hits = match_points(found, confidence, true, 3)
    for threshold in (0.2, 0.5, 0.9):
        near = cdist(found[confidence >= threshold], true) <= 3
        most = near[linear_sum_assignment(near, maximize=True)].sum()
        assert hits[confidence >= threshold].sum() == most


def test_outlines_match_by_more_than_half_of_their_union():
    true = shapely.box([0, 20, 40], 0, [10, 30, 50], 10)
    found = shapely.box([3, 24, 40, 45], 0, [13, 34, 45, 50], 10)  # IoU 7/13, 6/14, ½ and ½
    assert match_outlines(found, true) == 1
