"""The networks. Each maps RGB values from 0 to 255 to logits, preprocessing included."""

import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
from keras import layers, ops

from steadyslide.errors import TrainingError
from steadyslide.settings.data import Task
from steadyslide.settings.training import TrainSettings

Tensor = Any

PIXEL_STRIDE = 2  # input pixels per output cell of the pixel network
COARSEST_STRIDE = 16  # inputs must be whole multiples of this

_NORM_CELLS = 7
_CONVOLUTION_REACH = 80
_NORM_REACH = (_NORM_CELLS // 2 + 1) * COARSEST_STRIDE

_APPLICATIONS: dict[str, tuple[Callable[..., Any], Callable[[Tensor], Tensor]]] = {
    "inception-v3": (keras.applications.InceptionV3, lambda rgb: rgb / 127.5 - 1),
    "inception-resnet-v2": (keras.applications.InceptionResNetV2, lambda rgb: rgb / 127.5 - 1),
    "resnet50": (keras.applications.ResNet50, keras.applications.resnet50.preprocess_input),
}


def build_network(task: Task, size: int, settings: TrainSettings) -> keras.Model:
    """Return a network with output (n, h / 2, w / 2, 1) for pixels and (n, 1, 1, 1) for tiles."""
    rgb = keras.Input((None, None, 3) if task == "pixels" else (size, size, 3))
    if task == "pixels":
        logits = _decode(_encode(rgb, settings), settings.width)
    else:
        pooled = layers.GlobalAveragePooling2D(keepdims=True)(_tile_features(rgb, settings))
        logits = layers.Conv2D(1, 1, dtype="float32")(pooled)
    return keras.Model(rgb, logits, name="network")


def reach(settings: TrainSettings) -> int:
    """Return how many pixels around an aligned block can sway the pixel network's output."""
    return _CONVOLUTION_REACH + (_NORM_REACH if settings.local_norm else 0)


def load_start_weights(network: keras.Model, path: Path) -> None:
    """Load a run's own weights, or a Keras application's as saved without its top."""
    backbones = [layer for layer in network.layers if isinstance(layer, keras.Model)]
    for model in [network, *backbones]:
        try:
            with warnings.catch_warnings(action="ignore"):  # one for each layer that doesn't fit
                model.load_weights(path)
            return
        except (OSError, ValueError) as error:
            cause = str(error).splitlines()[0]
    raise TrainingError(
        f"Cannot start from {path}: {cause} Set train.weights to a file of this network, or null."
    )


def _tile_features(rgb: Tensor, settings: TrainSettings) -> Tensor:
    if settings.network == "compact":
        return _encode(rgb, settings)[-1]
    if settings.network == "five-conv":
        features = rgb / 127.5 - 1
        for factor, pooled in ((1, True), (2, False), (2, True), (4, False), (4, True)):
            features = _convolve(features, factor * settings.width, strides=2 if factor == 1 else 1)
            features = layers.MaxPooling2D()(features) if pooled else features
        return features
    application, preprocess = _APPLICATIONS[settings.network]
    backbone = application(include_top=False, weights=None, input_shape=rgb.shape[1:])
    return backbone(preprocess(rgb))


def _convolve(
    features: Tensor, channels: int, kernel: int = 3, strides: int = 1
) -> Tensor:  # fmt: skip
    features = layers.Conv2D(channels, kernel, strides, "same", use_bias=False)(features)
    features = layers.BatchNormalization()(features)
    return layers.ReLU()(features)


def _normalise_locally(image: Tensor) -> Tensor:
    """Subtract each channel's mean over 112 px and divide by its deviation there."""

    def local_mean(values: Tensor) -> Tensor:
        cells = ops.average_pool(values, COARSEST_STRIDE, COARSEST_STRIDE)
        return ops.average_pool(cells, _NORM_CELLS, 1, "same")

    def enlarge(cells: Tensor) -> Tensor:
        return layers.UpSampling2D(COARSEST_STRIDE, interpolation="bilinear", dtype="float32")(
            cells
        )

    mean = local_mean(image)
    variance = ops.relu(local_mean(image * image) - mean * mean)
    # The floor keeps the noise of empty glass from being blown up into texture.
    gain = 1 / ops.sqrt(variance + 0.05**2)
    return (image - enlarge(mean)) * enlarge(gain)


def _encode(rgb: Tensor, settings: TrainSettings) -> list[Tensor]:
    """Return features at strides 4, 8 and 16."""
    # In log space, a scanner's brightness is an offset and its gamma a gain: both cancel out.
    density = ops.log(rgb / 255 + 0.05)
    features = _normalise_locally(density) if settings.local_norm else density
    features = _convolve(features, settings.width, kernel=4, strides=2)
    scales = []
    for factor, depth in ((2, 1), (4, 1), (6, 2)):
        features = _convolve(features, factor * settings.width, strides=2)
        for _ in range(depth):
            features = _convolve(features, factor * settings.width)
        scales.append(features)
    return scales


def _decode(scales: list[Tensor], width: int) -> Tensor:
    features = scales[-1]
    for skip, factor in zip(scales[-2::-1], (3, 1), strict=True):
        coarse = layers.Conv2D(skip.shape[-1], 1, use_bias=False)(features)
        features = _convolve(layers.Add()([layers.UpSampling2D()(coarse), skip]), factor * width)
    logits = layers.Conv2D(1, 1, dtype="float32")(features)
    return layers.UpSampling2D(interpolation="bilinear", dtype="float32")(logits)
