"""A Keras network as the bundle that would ship."""

import hashlib

from steadyslide.models.bundle import Bundle
from steadyslide.models.card import ModelCard, Window
from steadyslide.training.export import export_graph


def bundle_of(network, layout, task="pixels"):
    graph, window = export_graph(network), Window.of(layout)
    sha256 = hashlib.sha256(graph).hexdigest()
    card = ModelCard(
        name="a", task=task, classes=["a", "b"], mpp=1, window=window, onnx_sha256=sha256
    )
    return Bundle(card, graph)
