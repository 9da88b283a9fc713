"""The small networks, and the decoder that turns any encoder's scales into a map."""

from typing import Any

from keras import layers, ops

from steadyslide.models.networks.local_norm import NORM_CELLS, LocalNorm
from steadyslide.settings.fit import NORM_STRIDE
from steadyslide.settings.training import TrainSettings

Tensor = Any
Scales = dict[int, Tensor]  # features by their stride

# By stride: channels as a multiple of the width, and the convolutions after the one that halves.
_STAGES = {4: (2, 1), 8: (4, 1), 16: (6, 2), 32: (8, 1)}
_DECODER_WIDTHS = {2: 1, 4: 2, 8: 3, 16: 4}


def encode(rgb: Tensor, settings: TrainSettings) -> Scales:
    # In log space, a scanner's brightness is an offset and its gamma a gain: both cancel out.
    density = ops.log(rgb / 255 + 0.05)
    features = LocalNorm(dtype="float32")(density) if settings.local_norm else density
    scales = {2: _convolve(features, settings.width, kernel=4, strides=2)}
    for stride, (factor, depth) in _STAGES.items():
        if stride <= settings.coarsest:
            features = _convolve(scales[stride // 2], factor * settings.width, strides=2)
            for _ in range(depth):
                features = _convolve(features, factor * settings.width)
            scales[stride] = features
    return scales


def encoder_reach(settings: TrainSettings) -> int:
    stages = [(s, depth) for s, (_, depth) in _STAGES.items() if s <= settings.coarsest]
    convolutions = 1 + sum(stride // 2 + depth * stride for stride, depth in stages)
    return convolutions + settings.local_norm * (NORM_CELLS + 1) * NORM_STRIDE // 2


def decode(scales: Scales, settings: TrainSettings) -> Tensor:
    """Return features at twice the stride of the output's cells."""
    stride: int = settings.coarsest
    features = scales[stride]
    while stride > 2 * settings.cell:
        stride //= 2
        is_last = stride == 2 * settings.cell
        channels, skip = settings.width * (is_last or _DECODER_WIDTHS[stride]), scales[stride]
        if settings.network != "compact":  # a published encoder is far wider than is needed here
            skip = _convolve(skip, channels, kernel=1)
        coarse = layers.Conv2D(skip.shape[-1], 1, use_bias=False)(features)
        features = _convolve(layers.Add()([layers.UpSampling2D()(coarse), skip]), channels)
    return features


def decoder_reach(settings: TrainSettings) -> int:
    reach = stride = 2 * settings.cell
    while stride < settings.coarsest:
        reach, stride = -(-(reach + stride) // (2 * stride)) * 2 * stride, 2 * stride
    return reach


def five_convolutions(rgb: Tensor, width: int) -> Tensor:
    features = rgb / 127.5 - 1
    for factor, pooled in ((1, True), (2, False), (2, True), (4, False), (4, True)):
        features = _convolve(features, factor * width, strides=2 if factor == 1 else 1)
        features = layers.MaxPooling2D()(features) if pooled else features
    return features


def _convolve(features: Tensor, channels: int, kernel: int = 3, strides: int = 1) -> Tensor:
    features = layers.Conv2D(channels, kernel, strides, "same", use_bias=False)(features)
    features = layers.BatchNormalization()(features)
    return layers.ReLU()(features)
