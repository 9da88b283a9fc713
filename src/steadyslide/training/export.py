"""A trained network as an ONNX graph that takes 8-bit RGB."""

import os
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import onnxruntime

from steadyslide.core.errors import TrainingError
from steadyslide.data.patches.layout import Layout
from steadyslide.models.networks.base import KerasModel
from steadyslide.settings.training import TrainSettings
from steadyslide.tasks.base import Task
from steadyslide.training.devices import import_keras_quietly

_OPSET = 17


def require_exportable(task: Task, layout: Layout, settings: TrainSettings) -> None:
    """Export and run an untrained network, so that no training is spent on one that can't ship."""
    network = task.build_network(layout, settings)
    image = np.zeros((1, layout.side, layout.side, 3), np.uint8)
    try:
        graph = export_network(network, task, layout, settings)
        onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"]).run(
            None, {"rgb": image}
        )
    except Exception as error:  # the converter's errors and ONNX Runtime's share no narrower base
        raise TrainingError(
            f"{settings.network} can't be exported to ONNX, so it was not trained: "
            f"{str(error)[:200]} Choose another train.network, or install the versions in "
            "Steadyslide's requirements.txt."
        ) from error


def export_network(
    network: KerasModel, task: Task, layout: Layout, settings: TrainSettings
) -> bytes:
    """Every backend gives the same graph: TensorFlow exports it, if need be in its own process."""
    import keras

    if keras.backend.backend() == "tensorflow":
        return export_graph(network)
    with TemporaryDirectory() as folder, ProcessPoolExecutor(1, get_context("spawn")) as pool:
        network.save_weights(weights := Path(folder, "network.weights.h5"))
        return pool.submit(_export_weights, weights, task, layout, settings).result()


def _export_weights(weights: Path, task: Task, layout: Layout, settings: TrainSettings) -> bytes:
    os.environ.update(KERAS_BACKEND="tensorflow", CUDA_VISIBLE_DEVICES="-1")  # the GPU is taken
    import_keras_quietly()
    network = task.build_network(layout, settings)
    network.load_weights(weights)
    return export_graph(network)


def export_graph(network: KerasModel) -> bytes:
    """Needs Keras's TensorFlow backend and a float32 network."""
    import tensorflow as tf
    import tf2onnx

    signature = [tf.TensorSpec(network.input_shape, tf.uint8, name="rgb")]
    function = tf.function(
        lambda rgb: {"logits": network(tf.cast(rgb, tf.float32))}, autograph=False
    )
    graph, _ = tf2onnx.convert.from_function(function, signature, opset=_OPSET)
    return bytes(graph.SerializeToString())
