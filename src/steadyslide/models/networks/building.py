"""A run's network, put together from an encoder and a head."""

import math
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import keras
import numpy as np
from keras import layers
from safetensors import SafetensorError

from steadyslide.core.errors import TrainingError
from steadyslide.data.patches.layout import Layout
from steadyslide.models.networks import alexnet, compact, resnet
from steadyslide.settings.training import TrainSettings

Tensor = Any

_POINT_PRIOR = -2.5  # a logit: most cells hold no point, and saying so at first saves steps
_LARGEST_ACTIVATION = 22_000_000  # values; ONNX Runtime then holds some 260 MB

# Keras's own preprocess_input holds this as a tensor, which the export takes for a second input.
_CAFFE_MEAN = np.array([103.939, 116.779, 123.68], np.float32)  # blue, green, red

_APPLICATIONS: dict[str, tuple[Callable[..., Any], Callable[[Tensor], Tensor]]] = {
    "inception-v3": (keras.applications.InceptionV3, lambda rgb: rgb / 127.5 - 1),
    "inception-resnet-v2": (keras.applications.InceptionResNetV2, lambda rgb: rgb / 127.5 - 1),
    "resnet50": (keras.applications.ResNet50, lambda rgb: rgb[..., ::-1] - _CAFFE_MEAN),
}


def build_network(layout: Layout, settings: TrainSettings) -> keras.Model:
    """Return a network with output (n, rows, columns, targets); a tile is one row and column.

    Each logit is a target class's against `other`.
    """
    is_tiles, is_alexnet = layout.task == "tiles", settings.network == "alexnet"
    rgb = keras.Input((layout.side, layout.side, 3) if is_tiles else (None, None, 3))
    if is_tiles:
        features = _tile_features(_patch(rgb, settings), settings)
    elif is_alexnet:
        features = alexnet.unpadded(rgb, layout.cell)
    else:
        features = compact.decode(_scales(rgb, settings), settings)
    if settings.dropout:
        features = layers.Dropout(settings.dropout)(features)
    prior = keras.initializers.Constant(_POINT_PRIOR * (layout.task == "points" and not is_alexnet))
    logits = layers.Conv2D(layout.targets, 1, bias_initializer=prior, dtype="float32")(features)
    if not (is_tiles or is_alexnet):
        logits = layers.UpSampling2D(interpolation="bilinear", dtype="float32")(logits)
    return keras.Model(rgb, logits, name="network")


def reach(layout: Layout, settings: TrainSettings) -> int:
    """Return how many pixels around an aligned block can sway its output, beyond the margin."""
    if layout.task == "tiles" or settings.network == "alexnet":
        return 0
    is_compact = settings.network == "compact"
    encoder = (
        compact.encoder_reach(settings) if is_compact else resnet.encoder_reach(settings.coarsest)
    )
    return -(-(encoder + compact.decoder_reach(settings)) // layout.align) * layout.align


def block_side(layout: Layout, settings: TrainSettings) -> int:
    """Return the largest block whose activations stay within one thread's share of memory."""
    # Values for each input pixel; in a narrow `compact`, local norm's are the most.
    per_pixel = {"alexnet": 32, "resnet18": 16}.get(settings.network, max(settings.width / 4, 6.5))
    context = 2 * (reach(layout, settings) + layout.margin)
    return max(math.isqrt(int(_LARGEST_ACTIVATION / per_pixel)) - context, 256) // 64 * 64


def load_start_weights(network: keras.Model, path: Path) -> None:
    """Load a run's own weights, a Keras application's as saved without its top, or timm's."""
    backbones = [layer for layer in network.layers if isinstance(layer, keras.Model)]
    load = resnet.load_timm_weights if path.suffix == ".safetensors" else keras.Model.load_weights
    for model in [network, *backbones]:
        try:
            with warnings.catch_warnings(action="ignore"):  # one for each layer that doesn't fit
                load(model, path)
            return
        except KeyError as error:
            cause = f"It lacks {error}."
        except (OSError, ValueError, SafetensorError) as error:
            cause = str(error).splitlines()[0]
    raise TrainingError(
        f"Cannot start from {path}: {cause} Set train.weights to a file of this network, or null."
    )


def _patch(tile: Tensor, settings: TrainSettings) -> Tensor:
    side = tile.shape[1]
    if settings.patch in (None, side):
        return tile
    if settings.view == "resize":
        return layers.Resizing(settings.patch, settings.patch, dtype="float32")(tile)
    before = (side - settings.patch) // 2
    return layers.Cropping2D(((before, side - settings.patch - before),) * 2)(tile)


def _scales(rgb: Tensor, settings: TrainSettings) -> compact.Scales:
    if settings.network == "compact":
        return compact.encode(rgb, settings)
    return resnet.encode(rgb, settings.coarsest)


def _tile_features(rgb: Tensor, settings: TrainSettings) -> Tensor:
    if settings.network == "alexnet":
        return alexnet.padded(rgb)
    if settings.network == "five-conv":
        features = compact.five_convolutions(rgb, settings.width)
    elif settings.network in _APPLICATIONS:
        application, preprocess = _APPLICATIONS[settings.network]
        backbone = application(include_top=False, weights=None, input_shape=rgb.shape[1:])
        features = backbone(preprocess(rgb))
    else:
        features = _scales(rgb, settings)[settings.coarsest]
    return layers.GlobalAveragePooling2D(keepdims=True)(features)
