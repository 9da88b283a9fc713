"""The thesis's large classifiers, as Keras ships them."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from steadyslide.models.networks.base import KerasModel, Network, Tensor, pooled
from steadyslide.settings.training import TrainSettings

# Keras's own preprocess_input holds this as a tensor, which the export takes for a second input.
_CAFFE_MEAN = np.array([103.939, 116.779, 123.68], np.float32)  # blue, green, red


@dataclass
class Application(Network):
    name: str
    in_keras: str
    min_side: int
    preprocess: Callable[[Tensor], Tensor]

    def __post_init__(self) -> None:
        self.summary = f"Keras's {self.in_keras}, for patches from {self.min_side} px"

    def settings_error(self, settings: TrainSettings, side: int) -> str | None:
        if side < self.min_side:
            return f"{self.name} needs a patch or tile.size of at least {self.min_side}"
        if settings.start_from:  # an export doesn't say which of two like branches is which
            return f"{self.name} can't start_from a bundle; give its network.weights.h5 as weights"
        return None

    def tile_features(self, rgb: Tensor, settings: TrainSettings) -> Tensor:
        from keras import applications

        build = getattr(applications, self.in_keras)
        backbone = build(include_top=False, weights=None, input_shape=rgb.shape[1:])
        return pooled(backbone(self.preprocess(rgb)))

    def load_weights(self, model: KerasModel, path: Path) -> None:
        """Take a run's own weights, or the application's as saved without its top."""
        try:
            super().load_weights(model, path)
        except ValueError:
            super().load_weights(next(one for one in model.layers if hasattr(one, "layers")), path)


APPLICATIONS = (
    Application("inception-v3", "InceptionV3", 80, lambda rgb: rgb / 127.5 - 1),
    Application("resnet50", "ResNet50", 32, lambda rgb: rgb[..., ::-1] - _CAFFE_MEAN),
    Application("inception-resnet-v2", "InceptionResNetV2", 80, lambda rgb: rgb / 127.5 - 1),
)
