"""Renews the default encoder's graph. It needs the extra `encoders`.

The graph is the ordinary export, except that each weight points into the publisher's own file.
"""

from pathlib import Path
from tempfile import TemporaryDirectory

import onnx

from steadyslide.models.bundle import GRAPH
from steadyslide.models.encoders import loading
from steadyslide.models.encoders.published import Loading
from steadyslide.models.weights import WEIGHTS


def main():
    loading.DEFAULT.download(loading.CONFIG)
    checkpoint = loading.DEFAULT.download(*loading.CHECKPOINTS)
    with TemporaryDirectory() as folder:
        out = Path(folder) / "export"
        loading.export_encoder(str(loading.DEFAULT), checkpoint.parent, Loading(), out)
        model = onnx.load(out / GRAPH, load_external_data=False)
        exported, published = (out / WEIGHTS).read_bytes(), checkpoint.read_bytes()
    for tensor in model.graph.initializer:
        if place := {entry.key: entry for entry in tensor.external_data}:
            start, length = (int(place[key].value) for key in ("offset", "length"))
            place["offset"].value = str(published.index(exported[start : start + length]))
    loading.DEFAULT_GRAPH.write_bytes(model.SerializeToString())


if __name__ == "__main__":
    main()
