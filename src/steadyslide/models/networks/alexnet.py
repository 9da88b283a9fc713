"""The tutorial's CIFAR-10 AlexNet (its table 2), on windows of 32 px."""

from collections.abc import Callable

import numpy as np

from steadyslide.core.geometry import Pixels
from steadyslide.data.patches.layout import Layout
from steadyslide.models.networks.base import KerasModel, Segmenter, Tensor, block_side, head
from steadyslide.settings.training import TrainSettings

_WINDOW = 32
_CENTRING = "centring"
_GREY_LEVELS_PER_UNIT = 64


class AlexNet(Segmenter):
    name = "alexnet"
    summary = "The tutorial's network, on windows of 32 px"

    def settings_error(self, settings: TrainSettings, side: int) -> str | None:
        return None if side == _WINDOW else f"alexnet needs patch: {_WINDOW}"

    def segmenter_error(self, settings: TrainSettings, side: int) -> str | None:
        return None if settings.cell in (2, 4) else "alexnet needs a cell of 2 or 4"

    def geometry(self, settings: TrainSettings) -> dict[str, int]:
        margin = (_WINDOW - settings.cell) // 2
        return {"align": settings.cell, "margin": margin, "block": block_side(32, margin)}

    def tile_features(self, rgb: Tensor, settings: TrainSettings) -> Tensor:
        from keras import layers

        features = layers.Conv2D(32, 5, padding="same")(_centred(rgb))
        features = layers.ReLU()(layers.MaxPooling2D(3, 2, "same")(features))
        for channels in (32, 64):
            features = layers.Conv2D(channels, 5, padding="same", activation="relu")(features)
            features = layers.AveragePooling2D(3, 2, "same")(features)
        return layers.Conv2D(64, 4, activation="relu")(features)

    def segmenter(self, layout: Layout, settings: TrainSettings, prior: float) -> KerasModel:
        """Classify every window whose corner lies on a multiple of `cell`; the paper has no prior.

        Nothing is padded, so neighbouring windows share all their work. Pools of 2 px take 32 px
        down to exactly one value, which leaves nothing for a third pool.
        """
        import keras
        from keras import layers

        rgb = keras.Input((None, None, 3))
        features = layers.ReLU()(layers.MaxPooling2D(2)(layers.Conv2D(32, 5)(_centred(rgb))))
        features = layers.Conv2D(32, 5, activation="relu")(features)
        features = layers.AveragePooling2D(2, layout.cell // 2)(features)
        features = layers.Conv2D(64, 5, dilation_rate=4 // layout.cell, activation="relu")(features)
        features = layers.Conv2D(64, 1, activation="relu")(features)
        return keras.Model(rgb, head(features, layout, settings))

    def adapt(self, model: KerasModel, patches: Callable[[], Pixels]) -> None:
        """Have it subtract the mean colour."""
        kernel = np.eye(3).reshape(1, 1, 3, 3) / _GREY_LEVELS_PER_UNIT
        offset = -patches().mean((0, 1, 2)) / _GREY_LEVELS_PER_UNIT
        model.get_layer(_CENTRING).set_weights([kernel, offset])


def _centred(rgb: Tensor) -> Tensor:
    from keras import layers

    return layers.Conv2D(3, 1, trainable=False, name=_CENTRING, dtype="float32")(rgb)
