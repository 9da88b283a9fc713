"""The light U-Net decoder that turns any encoder's scales into a map."""

import math
from abc import abstractmethod

from steadyslide.data.patches.layout import Layout
from steadyslide.models.networks.base import KerasModel, Segmenter, Tensor, block_side, head, pooled
from steadyslide.settings.training import TrainSettings

Scales = dict[int, Tensor]  # features by their stride

_WIDTHS = {2: 1, 4: 2, 8: 3, 16: 4}  # by stride, as multiples of `width`


class UNet(Segmenter):
    segmenter_settings = frozenset({"train.width"})
    narrows_skips = False  # a published encoder is far wider than the decoder needs

    @abstractmethod
    def encode(self, rgb: Tensor, settings: TrainSettings) -> Scales: ...

    @abstractmethod
    def encoder_reach(self, settings: TrainSettings) -> int:
        """Return how far its receptive field reaches beyond an aligned block."""

    @abstractmethod
    def values_per_pixel(self, settings: TrainSettings) -> float:
        """Return the size of its largest activation."""

    def align(self, settings: TrainSettings) -> int:
        return settings.coarsest

    def tile_features(self, rgb: Tensor, settings: TrainSettings) -> Tensor:
        return pooled(self.encode(rgb, settings)[settings.coarsest])

    def segmenter_error(self, settings: TrainSettings, side: int) -> str | None:
        if side % settings.coarsest:
            return f"patch or tile.size must be a multiple of coarsest, {settings.coarsest}"
        too_coarse = 2 * settings.cell > settings.coarsest
        return "cell can be half of coarsest at most" if too_coarse else None

    def geometry(self, settings: TrainSettings) -> dict[str, int]:
        reach = stride = 2 * settings.cell
        while stride < settings.coarsest:
            reach, stride = math.ceil((reach + stride) / (2 * stride)) * 2 * stride, 2 * stride
        align = self.align(settings)
        halo = math.ceil((self.encoder_reach(settings) + reach) / align) * align
        block = block_side(self.values_per_pixel(settings), halo)
        return {"align": align, "halo": halo, "block": block}

    def segmenter(self, layout: Layout, settings: TrainSettings, prior: float) -> KerasModel:
        import keras
        from keras import layers

        rgb = keras.Input((None, None, 3))
        scales, stride = self.encode(rgb, settings), int(settings.coarsest)
        features = scales[stride]
        while stride > 2 * settings.cell:
            stride //= 2
            channels = settings.width * (1 if stride == 2 * settings.cell else _WIDTHS[stride])
            skip = convolve(scales[stride], channels, 1) if self.narrows_skips else scales[stride]
            coarse = layers.Conv2D(skip.shape[-1], 1, use_bias=False)(features)
            features = convolve(layers.Add()([layers.UpSampling2D()(coarse), skip]), channels)
        logits = head(features, layout, settings, prior)
        logits = layers.UpSampling2D(interpolation="bilinear", dtype="float32")(logits)
        return keras.Model(rgb, logits)


def convolve(features: Tensor, channels: int, kernel: int = 3, strides: int = 1) -> Tensor:
    from keras import layers

    features = layers.Conv2D(channels, kernel, strides, "same", use_bias=False)(features)
    return layers.ReLU()(layers.BatchNormalization()(features))
