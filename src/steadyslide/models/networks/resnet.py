"""The first stages of ResNet-18 (He et al., 2016), with its layers named as timm names them."""

from pathlib import Path

import numpy as np

from steadyslide.models.networks.base import KerasModel, Tensor
from steadyslide.models.networks.unet import Scales, UNet
from steadyslide.settings.training import TrainSettings

_IMAGENET_MEAN = np.array([0.485, 0.456, 0.406], np.float32) * 255
_IMAGENET_DEVIATION = np.array([0.229, 0.224, 0.225], np.float32) * 255
_STRIDES = (4, 8, 16, 32)
_NORM_KEYS = ("weight", "bias", "running_mean", "running_var")
_PREFIX = "timm."


class ResNet18(UNet):
    name = "resnet18"
    summary = "ResNet-18 up to the stride `coarsest`, under the decoder of `compact`"
    settings = frozenset({"train.coarsest"})
    narrows_skips = True

    def encode(self, rgb: Tensor, settings: TrainSettings) -> Scales:
        from keras import layers

        image = (rgb - _IMAGENET_MEAN) / _IMAGENET_DEVIATION
        scales = {2: layers.ReLU()(_convolve(image, "conv1", "bn1", 64, 7, 2))}
        features = layers.MaxPooling2D(3, 2)(layers.ZeroPadding2D(1)(scales[2]))
        for stage, stride in enumerate(_STRIDES[: _STRIDES.index(settings.coarsest) + 1], 1):
            features = _block(features, f"layer{stage}.0.", 16 * stride, min(stage, 2))
            features = scales[stride] = _block(features, f"layer{stage}.1.", 16 * stride, 1)
        return scales

    def encoder_reach(self, settings: TrainSettings) -> int:
        later = (stride for stride in _STRIDES[1:] if stride <= settings.coarsest)
        return 3 + 2 + 4 * _STRIDES[0] + sum(stride // 2 + 3 * stride for stride in later)

    def values_per_pixel(self, settings: TrainSettings) -> float:
        return 16

    def load_weights(self, model: KerasModel, path: Path) -> None:
        if path.suffix != ".safetensors":
            super().load_weights(model, path)
            return
        from safetensors.numpy import load_file

        tensors = load_file(path)
        for layer in (layer for layer in model.layers if layer.name.startswith(_PREFIX)):
            key = layer.name.removeprefix(_PREFIX)
            if hasattr(layer, "kernel"):
                layer.set_weights([tensors[f"{key}.weight"].transpose(2, 3, 1, 0)])
            else:
                layer.set_weights([tensors[f"{key}.{name}"] for name in _NORM_KEYS])


def _block(features: Tensor, key: str, channels: int, strides: int) -> Tensor:
    from keras import layers

    inner = layers.ReLU()(_convolve(features, f"{key}conv1", f"{key}bn1", channels, 3, strides))
    inner = _convolve(inner, f"{key}conv2", f"{key}bn2", channels, 3, 1)
    if strides > 1:
        keys = f"{key}downsample.0", f"{key}downsample.1"
        features = _convolve(features, *keys, channels, 1, strides)
    return layers.ReLU()(layers.Add()([inner, features]))


def _convolve(
    features: Tensor, key: str, norm_key: str, channels: int, kernel: int, strides: int
) -> Tensor:
    from keras import layers

    # With a stride, PyTorch pads both sides, and Keras's "same" only the far one.
    if strides > 1 and kernel > 1:
        features = layers.ZeroPadding2D(kernel // 2)(features)
    padding = "same" if strides == 1 else "valid"
    convolution = layers.Conv2D(
        channels, kernel, strides, padding, use_bias=False, name=_PREFIX + key
    )
    return layers.BatchNormalization(epsilon=1e-5, name=_PREFIX + norm_key)(convolution(features))
