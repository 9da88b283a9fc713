from collections import Counter

import numpy as np
import pytest

from steadyslide.settings.training import TrainSettings
from steadyslide.training.batches import Batches
from steadyslide.training.layout import Layout
from steadyslide.training.patches import Examples


def examples(store, task, settings):
    return Examples(store, Layout.of(task, store.size, settings))


@pytest.mark.parametrize("changes", [{}, {"turns": "any"}, {"mpp": 2.0}, {"mpp": 0.5}])
def test_crops_across_tiles_keep_pixels_and_labels_together(store_of, changes):
    settings = TrainSettings(batch_size=64, scale_jitter=0.2, **changes)
    rgb, targets = Batches(examples(store_of("pixels"), "pixels", settings), settings, 0, False).at(
        3
    )
    is_purple = rgb[..., 0].reshape(64, 16, 2, 16, 2).mean((2, 4)) < 170
    assert targets[..., 1].mean() > 0.05
    assert is_purple[targets[..., 1] == 1].mean() > 0.99
    assert is_purple[targets[..., 0] == 1].mean() < 0.005


def test_a_pass_shows_the_minority_in_eight_orientations_and_the_majority_once(store_of):
    store = store_of("tiles")
    target, other = (store.index.label == 1).sum(), (store.index.label == 0).sum()
    total = int(8 * target + other)
    settings = TrainSettings(turns="minority", batch_size=total, steps_per_epoch=None)
    batches = Batches(examples(store, "tiles", settings), settings, 0, False)
    rgb, targets = batches.at(0)
    assert 0 < target < other
    assert batches.steps_per_epoch == 1
    assert Counter(targets[:, 0, 0, 1].tolist()) == {1: 8 * target, 0: other}
    assert len({image.tobytes() for image in rgb}) == total
    assert not np.array_equal(targets, batches.at(1)[1])


def test_unlabelled_slides_join_only_a_stability_run(store_of):
    tiles = examples(store_of("tiles", unlabelled=True), "tiles", TrainSettings())
    for is_stability, unlabelled in ((False, 0), (True, 4)):
        _, targets = Batches(tiles, TrainSettings(batch_size=16), 0, is_stability).at(0)
        assert targets.sum((1, 2, 3)).tolist() == [1] * 16 + [0] * unlabelled
