"""A trained network as an ONNX graph that takes 8-bit RGB."""

import keras

from steadyslide.inference.card import Window
from steadyslide.settings.data import Task
from steadyslide.settings.training import TrainSettings
from steadyslide.training.networks import COARSEST_STRIDE, PIXEL_STRIDE, reach

_OPSET = 17


def window_of(task: Task, size: int, settings: TrainSettings) -> Window:
    if task == "tiles":
        return Window(size=size, cell=size, align=size, halo=0)
    return Window(size=size, cell=PIXEL_STRIDE, align=COARSEST_STRIDE, halo=reach(settings))


def export_graph(network: keras.Model) -> bytes:
    """Needs Keras's TensorFlow backend and a float32 network."""
    import tensorflow as tf
    import tf2onnx

    signature = [tf.TensorSpec(network.input_shape, tf.uint8, name="rgb")]
    function = tf.function(lambda rgb: {"logits": network(tf.cast(rgb, tf.float32))})
    graph, _ = tf2onnx.convert.from_function(function, signature, opset=_OPSET)
    return bytes(graph.SerializeToString())
