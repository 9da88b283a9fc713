"""The small networks."""

import numpy as np

from steadyslide.models.networks.base import Network, Tensor, pooled
from steadyslide.models.networks.unet import Scales, UNet, convolve
from steadyslide.settings.training import TrainSettings

NORM_STRIDE, NORM_CELLS = 16, 7
# By stride: channels as a multiple of the width, and the convolutions after the one that halves.
_STAGES = {4: (2, 1), 8: (4, 1), 16: (6, 2), 32: (8, 1)}


class Compact(UNet):
    name = "compact"
    summary = "A small U-Net on the logarithm of each channel, with local normalisation"
    settings = frozenset({"train.width", "train.local_norm", "train.colour", "train.coarsest"})

    def settings_error(self, settings: TrainSettings, side: int) -> str | None:
        if settings.local_norm and side % NORM_STRIDE:
            return f"local_norm needs a patch or tile.size that is a multiple of {NORM_STRIDE}"
        return None

    def encode(self, rgb: Tensor, settings: TrainSettings) -> Scales:
        from keras import ops

        from steadyslide.models.networks.local_norm import LocalNorm

        # In log space, a scanner's brightness is an offset and its gamma a gain: both cancel out.
        density = ops.log(rgb / 255 + 0.05)
        if not settings.colour:  # three equal channels, since LocalNorm is laid out for three
            density = ops.matmul(density, np.full((3, 3), 1 / 3, np.float32))
        features = LocalNorm(dtype="float32")(density) if settings.local_norm else density
        scales = {2: convolve(features, settings.width, kernel=4, strides=2)}
        for stride, (factor, depth) in _STAGES.items():
            if stride <= settings.coarsest:
                features = convolve(scales[stride // 2], factor * settings.width, strides=2)
                for _ in range(depth):
                    features = convolve(features, factor * settings.width)
                scales[stride] = features
        return scales

    def encoder_reach(self, settings: TrainSettings) -> int:
        stages = [(s, depth) for s, (_, depth) in _STAGES.items() if s <= settings.coarsest]
        convolutions = 1 + sum(stride // 2 + depth * stride for stride, depth in stages)
        return convolutions + settings.local_norm * (NORM_CELLS + 1) * NORM_STRIDE // 2

    def values_per_pixel(self, settings: TrainSettings) -> float:
        return max(settings.width / 4, 6.5)  # in a narrow one, local norm's are the most

    def align(self, settings: TrainSettings) -> int:
        return max(settings.coarsest, NORM_STRIDE * settings.local_norm)


class FiveConv(Network):
    name = "five-conv"
    summary = "The thesis's small classifier"
    settings = frozenset({"train.width"})

    def tile_features(self, rgb: Tensor, settings: TrainSettings) -> Tensor:
        from keras import layers

        features = rgb / 127.5 - 1
        for factor, pools in ((1, True), (2, False), (2, True), (4, False), (4, True)):
            features = convolve(features, factor * settings.width, strides=2 if factor == 1 else 1)
            features = layers.MaxPooling2D()(features) if pools else features
        return pooled(features)
