import math

import keras
import numpy as np
import pytest

from steadyslide.settings.training import RunSettings
from steadyslide.training.loss import (
    StabilityModel,
    cross_entropy,
    divergence,
    feature_distance,
    per_image_of_batch,
)


def logits(*probabilities):
    return np.float32([math.log(p / (1 - p)) for p in probabilities]).reshape(1, 1, -1, 1)


def test_kl_sums_over_both_outcomes_and_runs_from_clean_to_distorted():
    expected = 0.9 * math.log(0.9 / 0.6) + 0.1 * math.log(0.1 / 0.4)
    assert float(divergence(logits(0.9), logits(0.6))) == pytest.approx(expected, 1e-5)
    assert float(divergence(logits(0.3), logits(0.3))) == 0
    assert float(divergence(np.float32([200]), np.float32([-200]))) == pytest.approx(200)


def test_bce_leaves_out_what_is_unlabelled():
    targets = per_image_of_batch(np.float32([[[[0, 1], [1, 0], [0, 0]]]]))
    expected = -(math.log(0.8) + math.log(0.7)) / 2
    assert float(cross_entropy(logits(0.8, 0.3, 0.001), targets)) == pytest.approx(expected, 1e-5)


def test_several_classes_are_scored_against_other():
    q, distorted = np.float32([0.2, 0.5, 0.3]), np.float32([0.6, 0.1, 0.3])
    ours, theirs = (np.log(one[1:] / one[0]).reshape(1, 1, 1, 2) for one in (q, distorted))
    assert float(cross_entropy(ours, np.float32([[[[0, 0, 1]]]]))) == pytest.approx(-math.log(0.3))
    assert float(divergence(ours, theirs)) == pytest.approx((q * np.log(q / distorted)).sum(), 1e-5)


KL = 0.8 * math.log(0.8 / 0.5) + 0.2 * math.log(0.2 / 0.5)


@pytest.mark.parametrize(
    ("run", "expected"),
    [
        ({}, -math.log(0.8)),
        ({"alpha": 10, "distortion": "d1"}, -math.log(0.8) + 10 * KL),
        ({"distortion": "d1", "supervise": "distorted"}, -math.log(0.5)),
        ({"alpha": 2, "distortion": "d1", "supervise": "both"}, -math.log(0.4) / 2 + 2 * KL),
    ],
)
def test_each_kind_of_run_has_its_loss(run, expected):
    class Erase:
        def apply(self, rgb, _):
            return 0 * rgb

    run = RunSettings(**run)
    given = keras.Input((1, 1, 1))
    model = StabilityModel(keras.Model(given, keras.layers.Identity()(given)), run, Erase())
    batch = {"rgb": logits(0.8), "alpha": np.float32([run.alpha])}
    loss = model.compute_loss(batch, np.float32([[[[0, 1]]]]), model(batch))
    assert float(loss) == pytest.approx(expected, 1e-5)


def test_the_distance_of_features_counts_pairs_only_and_fading_them_gains_nothing():
    first, second = (np.float32(one).reshape(3, 1, 1, 1) for one in ([0, 4, 50], [2, 6, -50]))
    rows = np.float32([1, 1, 0])
    # Each pair is 2 apart, and 0, 2, 4 and 6 have a variance of 5.
    for scale in 1, 0.1:
        found = feature_distance(scale * first, scale * second, rows)
        assert float(found) == pytest.approx(4 / 5, 1e-3)
    assert float(feature_distance(first, second, 0 * rows)) == 0
