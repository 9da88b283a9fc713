"""A Keras network as the bundle that would ship."""

import hashlib

from steadyslide.models.bundle import Bundle
from steadyslide.models.card import ModelCard
from steadyslide.training.export import export_graph, window_of


def bundle_of(network, layout, settings):
    graph, window = export_graph(network), window_of(layout, settings)
    sha256 = hashlib.sha256(graph).hexdigest()
    card = ModelCard(
        name="a", task=layout.task, classes=["a", "b"], mpp=1, window=window, onnx_sha256=sha256
    )
    return Bundle(card, graph)
