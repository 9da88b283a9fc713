"""The tutorial's CIFAR-10 AlexNet (its table 2), on windows of 32 px."""

from typing import Any

import keras
import numpy as np
from keras import layers

from steadyslide.core.geometry import Pixels

Tensor = Any

_CENTRING = "centring"
_GREY_LEVELS_PER_UNIT = 64


def padded(rgb: Tensor) -> Tensor:
    """Return the 64 features of one window."""
    features = layers.Conv2D(32, 5, padding="same")(_centred(rgb))
    features = layers.ReLU()(layers.MaxPooling2D(3, 2, "same")(features))
    for channels in (32, 64):
        features = layers.Conv2D(channels, 5, padding="same", activation="relu")(features)
        features = layers.AveragePooling2D(3, 2, "same")(features)
    return layers.Conv2D(64, 4, activation="relu")(features)


def unpadded(rgb: Tensor, cell: int) -> Tensor:
    """Return the features of every window whose corner lies on a multiple of `cell`, 2 or 4.

    Nothing is padded, so neighbouring windows share all their work. Pools of 2 px take 32 px
    down to exactly one value, which leaves nothing for a third pool.
    """
    features = layers.ReLU()(layers.MaxPooling2D(2)(layers.Conv2D(32, 5)(_centred(rgb))))
    features = layers.Conv2D(32, 5, activation="relu")(features)
    features = layers.AveragePooling2D(2, cell // 2)(features)
    features = layers.Conv2D(64, 5, dilation_rate=4 // cell, activation="relu")(features)
    return layers.Conv2D(64, 1, activation="relu")(features)


def centre_on(network: keras.Model, patches: Pixels) -> None:
    """Have the network subtract the mean colour of these patches."""
    kernel = np.eye(3).reshape(1, 1, 3, 3) / _GREY_LEVELS_PER_UNIT
    offset = -patches.mean((0, 1, 2)) / _GREY_LEVELS_PER_UNIT
    network.get_layer(_CENTRING).set_weights([kernel, offset])


def _centred(rgb: Tensor) -> Tensor:
    return layers.Conv2D(3, 1, trainable=False, name=_CENTRING, dtype="float32")(rgb)
