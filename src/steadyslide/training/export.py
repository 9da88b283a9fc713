"""A trained network as an ONNX graph that takes 8-bit RGB."""

import keras
import numpy as np
import onnxruntime

from steadyslide.core.errors import TrainingError
from steadyslide.data.patches.layout import Layout
from steadyslide.settings.training import TrainSettings
from steadyslide.tasks.base import Task

_OPSET = 17


def require_exportable(task: Task, layout: Layout, settings: TrainSettings) -> None:
    """Export and run an untrained network, so that no training is spent on one that can't ship."""
    network = task.build_network(layout, settings)
    image = np.zeros((1, layout.side, layout.side, 3), np.uint8)
    try:
        graph = export_graph(network)
        onnxruntime.InferenceSession(graph, providers=["CPUExecutionProvider"]).run(
            None, {"rgb": image}
        )
    except Exception as error:  # the converter's errors and ONNX Runtime's share no narrower base
        raise TrainingError(
            f"{settings.network} can't be exported to ONNX, so it was not trained: "
            f"{str(error)[:200]} Choose another train.network, or install the versions in "
            "Steadyslide's requirements.txt."
        ) from error


def export_graph(network: keras.Model) -> bytes:
    """Needs Keras's TensorFlow backend and a float32 network."""
    import tensorflow as tf
    import tf2onnx

    signature = [tf.TensorSpec(network.input_shape, tf.uint8, name="rgb")]
    function = tf.function(
        lambda rgb: {"logits": network(tf.cast(rgb, tf.float32))}, autograph=False
    )
    graph, _ = tf2onnx.convert.from_function(function, signature, opset=_OPSET)
    return bytes(graph.SerializeToString())
