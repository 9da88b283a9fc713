"""The ported ResNet-18 against NumPy, written channels first as PyTorch defines each step."""

import keras
import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from safetensors.numpy import save_file

from steadyslide.models.networks import NETWORKS
from steadyslide.settings.training import TrainSettings
from steadyslide.training.fitting import load_start_weights


def windows(planes, side, stride, fill):
    padded = np.pad(planes, [(0, 0), *[(side // 2, side // 2)] * 2], constant_values=fill)
    return sliding_window_view(padded, (side, side), (1, 2))[:, ::stride, ::stride]


def reference(rgb, rng):
    """Return the features by stride, and the random weights that gave them, by timm's names."""
    tensors = {}

    def conv_bn(planes, conv, bn, channels, side, stride):
        shape = channels, len(planes), side, side
        kernel = tensors[f"{conv}.weight"] = rng.normal(0, np.prod(shape[1:]) ** -0.5, shape) / 100
        convolved = np.tensordot(kernel, windows(planes, side, stride, 0), ([1, 2, 3], [0, 3, 4]))
        weight, bias = rng.uniform(0.5, 1.5, channels), rng.normal(0, 0.3, channels)
        # Variances this small let epsilon show.
        mean, var = rng.normal(0, 0.003, channels), rng.uniform(5e-5, 2e-4, channels)
        values = {"weight": weight, "bias": bias, "running_mean": mean, "running_var": var}
        tensors.update({f"{bn}.{name}": value for name, value in values.items()})
        return ((convolved.T - mean) / np.sqrt(var + 1e-5) * weight + bias).T

    image = (rgb / 255 - [0.485, 0.456, 0.406]) / [0.229, 0.224, 0.225]
    scales = {2: conv_bn(np.moveaxis(image, -1, 0), "conv1", "bn1", 64, 7, 2).clip(0)}
    planes = windows(scales[2], 3, 2, -np.inf).max((3, 4))
    for stage, channels in enumerate((64, 128, 256, 512), 1):
        for block in range(2):
            key, stride = f"layer{stage}.{block}.", 2 if stage > 1 and block == 0 else 1
            inner = conv_bn(planes, f"{key}conv1", f"{key}bn1", channels, 3, stride).clip(0)
            inner = conv_bn(inner, f"{key}conv2", f"{key}bn2", channels, 3, 1)
            if stride == 2:
                planes = conv_bn(planes, f"{key}downsample.0", f"{key}downsample.1", channels, 1, 2)
            planes = (inner + planes).clip(0)
        scales[2 ** (stage + 1)] = planes
    return scales, tensors


def test_every_stage_gives_what_numpy_gives_with_the_same_weights(tmp_path):
    rng = np.random.default_rng(0)
    rgb = rng.uniform(0, 255, (64, 96, 3))
    expected, tensors = reference(rgb, rng)
    save_file({key: np.float32(one) for key, one in tensors.items()}, tmp_path / "a.safetensors")
    image = keras.Input(rgb.shape)
    network = keras.Model(
        image, list(NETWORKS["resnet18"].encode(image, TrainSettings(coarsest=32)).values())
    )
    load_start_weights(NETWORKS["resnet18"], network, tmp_path / "a.safetensors")
    for features, planes in zip(network(np.float32(rgb[None])), expected.values(), strict=True):
        assert planes.std() > 0.1
        assert np.allclose(np.moveaxis(features[0], -1, 0), planes, atol=1e-3)
