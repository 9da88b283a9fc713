"""A trained network as an ONNX graph that takes 8-bit RGB."""

import keras

from steadyslide.inference.card import Window
from steadyslide.settings.training import TrainSettings
from steadyslide.training.layout import Layout
from steadyslide.training.networks.building import block_side, reach

_OPSET = 17


def window_of(layout: Layout, settings: TrainSettings) -> Window:
    block = {} if layout.task == "tiles" else {"block": block_side(layout, settings)}
    return Window(
        size=layout.side,
        cell=layout.cell,
        align=layout.align,
        halo=reach(layout, settings),
        margin=layout.margin,
        **block,
    )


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
