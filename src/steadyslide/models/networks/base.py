"""What describes a network: its name, its settings, its checks and how it is built."""

import math
import warnings
from abc import ABC, abstractmethod
from collections.abc import Callable
from pathlib import Path
from typing import Any

from steadyslide.core.geometry import Pixels
from steadyslide.data.patches.layout import Layout
from steadyslide.settings.training import TrainSettings

Tensor = Any
KerasModel = Any

_LARGEST_ACTIVATION = 22_000_000  # values; ONNX Runtime then holds some 260 MB


class Network(ABC):
    """A tile classifier. Outputs are (n, rows, columns, targets), each against `other`."""

    name: str
    summary: str  # its row in the manual
    settings: frozenset[str] = frozenset()  # the keys that it reads, and not every network does
    segmenter_settings: frozenset[str] = frozenset()  # further ones, when it gives a map

    def settings_error(self, settings: TrainSettings, side: int) -> str | None:
        """Return why it can't take patches of this side, if it can't."""
        return None

    @abstractmethod
    def tile_features(self, rgb: Tensor, settings: TrainSettings) -> Tensor:
        """Return (n, 1, 1, channels)."""

    def classifier(self, layout: Layout, settings: TrainSettings) -> KerasModel:
        import keras

        patch = rgb = keras.Input((layout.side, layout.side, 3))
        slack = layout.side - (settings.patch or layout.side)
        # Cropping and resizing happen inside the network, so that the bundle does them too.
        if slack and settings.view == "resize":
            patch = keras.layers.Resizing(settings.patch, settings.patch, dtype="float32")(rgb)
        elif slack:
            patch = keras.layers.Cropping2D(((slack // 2, slack - slack // 2),) * 2)(rgb)
        return keras.Model(rgb, head(self.tile_features(patch, settings), layout, settings))

    def adapt(self, model: KerasModel, patches: Callable[[], Pixels]) -> None:  # noqa: B027
        """Take what it needs from some training patches, before the first step."""

    def load_weights(self, model: KerasModel, path: Path) -> None:
        with warnings.catch_warnings(action="ignore"):  # one for each layer that doesn't fit
            model.load_weights(path)


class Segmenter(Network):
    """A network that can also give a value for every cell of an image of any size."""

    @abstractmethod
    def segmenter_error(self, settings: TrainSettings, side: int) -> str | None: ...

    @abstractmethod
    def geometry(self, settings: TrainSettings) -> dict[str, int]:
        """Return the `align`, `margin`, `halo` and `block` of its layout."""

    @abstractmethod
    def segmenter(self, layout: Layout, settings: TrainSettings, prior: float) -> KerasModel:
        """`prior` is the logit to start from."""


def head(features: Tensor, layout: Layout, settings: TrainSettings, prior: float = 0) -> Tensor:
    import keras

    if settings.dropout:
        features = keras.layers.Dropout(settings.dropout)(features)
    bias = keras.initializers.Constant(prior)
    return keras.layers.Conv2D(layout.targets, 1, bias_initializer=bias, dtype="float32")(features)


def pooled(features: Tensor) -> Tensor:
    from keras import layers

    return layers.GlobalAveragePooling2D(keepdims=True)(features)


def block_side(values_per_pixel: float, context: int) -> int:
    """Return the largest block whose activations stay within one thread's share of memory."""
    side = math.isqrt(int(_LARGEST_ACTIVATION / values_per_pixel)) - 2 * context
    return max(side, 256) // 64 * 64
