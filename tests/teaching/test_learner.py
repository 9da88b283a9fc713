import numpy as np
import pytest
import shapely
from PIL import Image

from steadyslide.data.tissue.mask import find_tissue
from steadyslide.inference.segment import segment_slide
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.slides.slide import open_slide
from steadyslide.models.bundle import load_bundle
from steadyslide.teaching.learner import Learner
from tests.models import scene


def dab(x, y, name, radius=12):
    return Shape(shapely.Point(x, y).buffer(radius), name)


STROKES = [
    dab(390, 240, "Ring"),
    dab(300, 150, "ring"),
    dab(100, 100, "Stroma"),
    dab(300, 240, None),
]


@pytest.fixture
def slide(tmp_path):
    Image.fromarray(scene()[0][:345, :510]).save(tmp_path / "scene.png")
    with open_slide(tmp_path / "scene.png", 1.0) as opened:
        yield opened


def maps(slide, model, block_side=None):
    result = segment_slide(slide, find_tissue(slide), model, block_side=block_side)
    return result.probability.window(result.grid, result.grid.box), result.classes(
        result.grid, result.grid.box
    )


def test_the_live_model_gives_what_the_saved_bundle_gives_in_blocks_of_any_size(slide, tmp_path):
    learner = Learner(1.0)
    learner.learn([(slide, STROKES)], ["Ring"]).save(tmp_path / "model")
    probability, classes = maps(slide, learner.model, 168)
    assert np.array_equal(probability, maps(slide, load_bundle(tmp_path / "model"))[0])
    # In the ring's left side, in its hole, and outside it; no stroke is at these places.
    assert [classes[y // 4, x // 4] for x, y in [(210, 240), (320, 250), (90, 250)]] == [1, 0, 0]
