"""A bundle's weights, put back into the Keras network that it was exported from."""

from collections import defaultdict, deque
from typing import Any

import keras
import numpy as np
import onnx

from steadyslide.core.errors import TrainingError
from steadyslide.models.bundle import Bundle, open_session, run_in_batches

_TOLERANCE = 0.02  # in logits


def restore(network: keras.Model, bundle: Bundle) -> None:
    """The export folds each batch norm into its convolution, so they come back as mere biases."""
    stored = _convolutions(bundle.graph)
    layers = network._flatten_layers()
    norms = {
        id(layer.input._keras_history.operation): layer
        for layer in layers
        if isinstance(layer, keras.layers.BatchNormalization)
    }
    for layer in (layer for layer in layers if isinstance(layer, keras.layers.Conv2D)):
        if not stored[tuple(layer.kernel.shape)]:
            raise _other_network()
        kernel, bias = stored[tuple(layer.kernel.shape)].popleft()
        layer.set_weights([kernel, bias] if layer.use_bias else [kernel])
        if norm := norms.get(id(layer)):
            norm.moving_variance.assign(np.full(len(bias), 1 - norm.epsilon, np.float32))
            norm.beta.assign(bias * (not layer.use_bias))
    side = network.input_shape[1] or bundle.card.window.size
    image = np.random.default_rng(0).integers(256, size=(1, side, side, 3), dtype=np.uint8)
    ours = np.asarray(network.predict_on_batch(image.astype(np.float32)))
    if any(stored.values()) or side != bundle.card.window.size:
        raise _other_network()
    theirs = run_in_batches(open_session(bundle.graph), image)
    if ours.shape != theirs.shape or not np.allclose(ours, theirs, _TOLERANCE, _TOLERANCE):
        raise _other_network()


def _convolutions(graph: bytes) -> dict[tuple[int, ...], deque[tuple[Any, Any]]]:
    """Return each kernel and bias by the kernel's shape, from the input onwards."""
    parsed = onnx.load_from_string(graph).graph
    values = {one.name: onnx.numpy_helper.to_array(one) for one in parsed.initializer}
    found = defaultdict[tuple[int, ...], deque[tuple[Any, Any]]](deque)
    for node in parsed.node:
        if node.op_type == "Conv" and values.keys() >= set(node.input[1:]):
            kernel, *bias = (values[name] for name in node.input[1:])
            kernel = kernel.T.swapaxes(0, 1)
            found[kernel.shape].append((kernel, bias[0] if bias else np.zeros(kernel.shape[-1])))
    return found


def _other_network() -> TrainingError:
    return TrainingError(
        "The model that train.start_from names is not the network that params.yaml describes. "
        "Give train the network, width, patch, coarsest, cell, colour and local_norm that it was "
        "trained with, or set start_from to null."
    )
