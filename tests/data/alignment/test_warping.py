import cv2
import numpy as np
import pytest

from steadyslide.core.geometry import Box, Grid
from steadyslide.core.raster import Raster
from steadyslide.core.transforms import Field, Transform
from steadyslide.data.alignment.record import Alignment
from steadyslide.data.alignment.warping import warp
from steadyslide.io.slides.slide import open_slide
from tests.data.alignment.made import similarity, tissue, transformed, write_png
from tests.io.slides.made import difference

FRAME = Box(0, 0, 480, 400)
FIELD = Field((0, 0), (200, 150), (((0, 0), (9, -3)), ((-7, 4), (2, 11))))


def alignment(matrix, field=None, bounds=FRAME):
    return Alignment(Transform.of(np.asarray(matrix, float), field), bounds, True, 1, 0)


@pytest.fixture
def slide(tmp_path):
    with open_slide(write_png(tmp_path / "moving.png", tissue())) as opened:
        yield opened


def test_a_whole_shift_gives_the_very_pixels_and_white_outside_the_scanned_bounds(slide):
    shifted = alignment([[1, 0, 100], [0, 1, -20]], bounds=Box(0, 0, 300, 400))
    pixels, inside = warp(shifted, slide, slide.grid(None), FRAME)
    assert cv2.boundingRect(inside.astype(np.uint8)) == (0, 20, 200, 380)
    assert np.array_equal(pixels[20:, :200], tissue()[:380, 100:300])
    assert (pixels[~inside] == 255).all()
    assert not warp(shifted, slide, slide.grid(None), Box(900, 0, 50, 50))[1].any()


@pytest.mark.parametrize("scale", [1, 1.3, 2, 4.4])
def test_a_rescan_comes_back_as_sharp_as_a_direct_read(slide, tmp_path, scale):
    matrix = similarity(25, 1.1, True, (240, 200), (700, 700))
    grid = slide.grid(None, scale)
    with open_slide(
        write_png(tmp_path / "b.png", transformed(tissue(), matrix, (700, 700)))
    ) as rescan:
        pixels, inside = warp(alignment(matrix, bounds=rescan.box), rescan, grid, grid.box)
    direct = slide.read(grid, grid.box)
    assert inside.all()
    assert difference(pixels, direct).mean() < 2
    detail = [np.diff(rgb.astype(float), axis=0).std() for rgb in (pixels, direct)]
    assert 0.95 < detail[0] / detail[1] < 1.15


@pytest.mark.parametrize("field", [None, FIELD])
def test_classes_take_the_value_under_each_centre_in_any_box(slide, field):
    turned = alignment(similarity(70, 0.9, True, (200, 220), (480, 400)), field)
    raster, values = (
        Raster(Grid(160, 134, 3, 3)),
        np.random.default_rng(0).integers(1, 9, (134, 160), np.uint8),
    )
    raster.append(values)
    grid, box = Grid(700, 600, 0.7, 0.7), Box(-10, 5, 700, 600)
    x, y = turned.to_moving(np.dstack(np.meshgrid(*grid.centres(box)))).transpose(2, 0, 1)
    is_inside = (x >= 0) & (x < 480) & (y >= 0) & (y < 400)
    truth = is_inside * values[(y // 3).astype(int).clip(0, 133), (x // 3).astype(int).clip(0, 159)]

    classes, inside = warp(turned, raster.window, grid, box, on=raster.grid)
    assert np.array_equal(inside, is_inside)
    assert np.array_equal(classes, truth)
    assert (warp(turned, raster.window, grid, box)[0] == truth).mean() > 0.94
    part = Box(301, 403, 333, 77)
    for source in raster.window, slide:
        whole = warp(turned, source, grid, box)[0]
        assert np.array_equal(warp(turned, source, grid, part)[0], whole[part.within(box)])
