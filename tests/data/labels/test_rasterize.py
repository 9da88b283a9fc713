import numpy as np
import shapely
from hypothesis import given
from hypothesis import strategies as st

from steadyslide.core.geometry import Box, Grid
from steadyslide.core.rasterize import Rasterizer


def painted(painter, grid, box):
    canvas = np.zeros((box.height, box.width), np.uint8)
    painter.paint(canvas, grid, box)
    return canvas


@given(st.integers(0, 999), st.floats(0.5, 3), st.floats(0.5, 3), st.integers(5, 40))
def test_a_pixel_goes_by_its_centre_whichever_block_holds_it(seed, scale_x, scale_y, side):
    rng = np.random.default_rng(seed)
    centres, radii = shapely.points(rng.uniform(0, 60, (24, 2))), rng.uniform(2, 12, 24)
    discs = shapely.buffer(centres, radii, quad_segs=2)
    area = shapely.union_all(discs[:16]) - shapely.union_all(discs[16:])
    grid, box, painter = (
        Grid(50, 50, scale_x, scale_y),
        Box(-5, -5, 50, 45),
        Rasterizer([(area, 1)]),
    )
    rows, columns = np.mgrid[box.y : box.bottom, box.x : box.right] + 0.5
    expected = shapely.contains_xy(area, columns * scale_x, rows * scale_y)
    for block in box.blocks(side):
        assert (painted(painter, grid, block) == expected[block.within(box)]).all()


def test_neighbours_share_the_centres_on_their_border():
    grid = Grid(8, 8, 2, 2)
    painter = Rasterizer([(shapely.box(1, 1, 7, 9), 1), (shapely.box(7, 1, 13, 9), 2)])
    assert np.bincount(painted(painter, grid, grid.box).ravel()).tolist() == [40, 12, 12]
