"""Asking a network in training how it does: on validation tiles, and on its own false alarms."""

from typing import Any

import cv2
import keras
import numpy as np

from steadyslide.core.geometry import Floats, Pixels
from steadyslide.core.logits import any_target, sigmoid
from steadyslide.data.patches.examples import Examples
from steadyslide.data.patches.layout import Layout
from steadyslide.training.loss import cross_entropy

_PIXELS_AT_ONCE = 2**20


def validation_bce(network: keras.Model, examples: Examples, limit: int | None) -> float:
    numbers = np.sort(np.random.default_rng(0).permutation(examples.labelled)[:limit])
    side = len(examples.whole(numbers[0])[0])
    at_once = min(max(_PIXELS_AT_ONCE // side**2, 1), len(numbers), 64)
    total = weight = 0.0
    for start in range(0, len(numbers), at_once):
        rgb, targets = examples.stack([examples.whole(n) for n in numbers[start:][:at_once]])
        total += float(cross_entropy(_logits(network, rgb, at_once), targets)) * len(rgb)
        weight += float(targets.sum())
    return total / weight


def target_probability(network: keras.Model, layout: Layout, squares: Pixels) -> Floats:
    """Return a value for each pixel of squares of tiles, stacked into one tall image."""
    side, margin = squares.shape[1], layout.margin
    seen = layout.side_covering(side) - 2 * margin
    method = cv2.INTER_AREA if layout.zoom > 1 else cv2.INTER_LINEAR
    images: Any = np.stack(
        [
            cv2.resize(one, (seen, seen), interpolation=method)
            for one in squares.reshape(-1, side, side, 3)
        ]
    )
    images = np.pad(images, ((0, 0), (margin, margin), (margin, margin), (0, 0)), "symmetric")
    at_once = min(max(_PIXELS_AT_ONCE // seen**2, 1), 4)
    chunks = (images[start : start + at_once] for start in range(0, len(images), at_once))
    logits = np.concatenate([_logits(network, chunk, at_once) for chunk in chunks])
    maps = [cv2.resize(one, (side, side)) for one in sigmoid(any_target(logits))]
    return np.asarray(np.concatenate(maps), np.float32)


def _logits(network: keras.Model, rgb: Pixels, at_once: int) -> Floats:
    """Fill the batch up, so that its shape is traced only once."""
    filled = np.pad(rgb, ((0, at_once - len(rgb)), (0, 0), (0, 0), (0, 0)))
    return np.asarray(network.predict_on_batch(filled.astype(np.float32))[: len(rgb)])
