from collections import Counter
from itertools import product

import numpy as np
import pytest
from PIL import Image

from steadyslide.data.patches.batches import Batches
from steadyslide.data.patches.pools import PoolFiller
from steadyslide.data.tiles.cohort import read_listing
from steadyslide.data.tiles.shards import TileStore
from steadyslide.io.manifests.entry import Entry
from steadyslide.settings.data import TileSettings
from steadyslide.settings.labels import LabelSettings
from steadyslide.settings.training import TrainSettings
from tests.tasks import examples_of, tiler_of


@pytest.mark.parametrize("changes", [{}, {"turns": "any"}, {"mpp": 2.0}, {"mpp": 0.5}])
def test_crops_across_tiles_keep_pixels_and_labels_together(store_of, changes):
    settings = TrainSettings(batch_size=64, scale_jitter=0.2, **changes)
    rgb, targets = Batches(examples_of(store_of("pixels"), "pixels", settings), 0, False).at(3)
    is_purple = rgb[..., 0].reshape(64, 16, 2, 16, 2).mean((2, 4)) < 170
    assert targets[..., 1].mean() > 0.05
    assert is_purple[targets[..., 1] == 1].mean() > 0.99
    assert is_purple[targets[..., 0] == 1].mean() < 0.005


@pytest.fixture(scope="module", params=["pixels", "tiles"])
def orientations(request, tmp_path_factory):
    """Read off each patch's angle and whether it is mirrored: red rises with x, green with y."""
    task, folder = request.param, tmp_path_factory.mktemp("ramps")
    y, x = np.mgrid[:128, :128]
    grain = np.random.default_rng(0).integers(100, 120, x.shape)
    Image.fromarray(np.uint8(np.dstack([x + 100, y, grain + 60]))).save(folder / "a.png")
    Image.new("L", (128, 128), 255).save(folder / "mask.png")
    entry = Entry(folder / "a.png", "a", folder / "mask.png", mpp=1.0)
    tiler_of(folder, task, TileSettings(size=32), LabelSettings()).tile_cohort([entry])
    store = TileStore.open([folder / read_listing(folder)[0].shard], 32)
    assert len(store.index.label) == 16  # none is dropped as glass

    def measure(**changes):
        settings = TrainSettings(batch_size=256, **changes)
        patches = examples_of(store, task, settings)
        batches = Batches(patches, 0, False)
        batches.pools = [PoolFiller(patches, [1], 0).fill(one) for one in settings.samplers]
        middles = np.float32(batches.at(0)[0][:, 6:-6, 6:-6])
        (red_y, green_y, _), (red_x, green_x, _) = (
            np.diff(middles, axis=axis).mean((1, 2)).T for axis in (1, 2)
        )
        return np.degrees(np.arctan2(red_y, red_x)), red_x * green_y < red_y * green_x

    return measure


def nearest(orientations, step):
    degrees, mirrored = orientations
    rounded = (degrees / step).round().astype(int) * step % 360
    return set(zip(rounded.tolist(), mirrored.tolist(), strict=True))


def test_random_turns_give_all_eight_orientations_and_any_gives_all_angles(orientations):
    assert nearest(orientations(), 10) == set(product(range(0, 360, 90), [False, True]))
    assert nearest(orientations(turns="any"), 30) == set(product(range(0, 360, 30), [False, True]))


def test_a_samplers_angles_turn_its_patches_anticlockwise_by_just_those(orientations):
    turned = nearest(orientations(samplers=[{"pool": "any", "angles": [0, 30, 100]}]), 10)
    assert {-degrees % 180 for degrees, mirrored in turned if not mirrored} == {0, 30, 100}


def test_a_pass_shows_the_minority_in_eight_orientations_and_the_majority_once(store_of):
    store = store_of("tiles")
    target, other = (store.index.label == 1).sum(), (store.index.label == 0).sum()
    total = int(8 * target + other)
    settings = TrainSettings(turns="minority", batch_size=total, steps_per_epoch=None)
    batches = Batches(examples_of(store, "tiles", settings), 0, False)
    rgb, targets = batches.at(0)
    assert 0 < target < other
    assert batches.steps_per_epoch == 1
    assert Counter(targets[:, 0, 0, 1].tolist()) == {1: 8 * target, 0: other}
    assert len({image.tobytes() for image in rgb}) == total
    assert not np.array_equal(targets, batches.at(1)[1])


def test_unlabelled_slides_join_only_a_stability_run(store_of):
    tiles = examples_of(store_of("tiles", unlabelled=True), "tiles", TrainSettings(batch_size=16))
    for is_stability, unlabelled in ((False, 0), (True, 4)):
        _, targets = Batches(tiles, 0, is_stability).at(0)
        assert targets.sum((1, 2, 3)).tolist() == [1] * 16 + [0] * unlabelled
