import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from steadyslide.core.geometry import Box, Grid

boxes = st.builds(
    Box, st.integers(0, 40), st.integers(0, 40), st.integers(1, 60), st.integers(1, 60)
)
CANVAS = Box(0, 0, 200, 200)


def painted(*parts):
    canvas = np.zeros((200, 200), int)
    for part in parts:
        canvas[part.within(CANVAS)] += 1
    return canvas


@given(boxes, st.integers(1, 70))
def test_blocks_cover_a_box_exactly_once(box, side):
    assert (painted(*box.blocks(side)) == painted(box)).all()


@given(boxes, boxes)
def test_clipping_is_intersection(a, b):
    assert (painted(a.clipped(b)) == (painted(a, b) == 2)).all()


@given(boxes, st.integers(1, 16))
def test_a_coarse_box_covers_the_fine_one_tightly(box, factor):
    cover = box.coarsened(factor).refined(factor)
    assert box.clipped(cover) == box
    assert max(box.x - cover.x, box.y - cover.y, cover.right - box.right) < factor


def test_a_level0_box_on_a_grid():
    assert Grid(50, 50, 4, 2.5).covering(Box(6, 6, 4, 4)) == Box(1, 2, 2, 2)
