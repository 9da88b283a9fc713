"""A timm model as an ONNX graph. Only this module needs PyTorch; it runs in its own process."""

import json
import math
import sys
from pathlib import Path
from typing import Any
from unittest.mock import MagicMock

import numpy as np
import onnx
import onnx_ir
import torch
from onnx_ir.passes.common import RemoveUnusedNodesPass

from steadyslide.models.bundle import GRAPH
from steadyslide.models.encoders.encoder import SIDE, Encoder
from steadyslide.models.encoders.published import Loading
from steadyslide.models.graphs import OPSET, RGB
from steadyslide.models.weights import WEIGHTS, Weights

_TOLERANCE = 1e-2  # of the features' deviation


class _FeatureGrid(torch.nn.Module):  # type: ignore[misc]
    def __init__(self, model: Any, loading: Loading) -> None:
        super().__init__()
        self.model, self.depths = model, loading.depths
        scaling = model.pretrained_cfg | loading.normalisation
        self.mean, self.std = (255 * torch.tensor(scaling[key]) for key in ("mean", "std"))

    def forward(self, rgb: Any) -> Any:
        image = ((rgb.float() - self.mean) / self.std).permute(0, 3, 1, 2)
        if hasattr(self.model, "forward_intermediates"):
            stages = self.model.forward_intermediates(image, norm=True, intermediates_only=True)
        else:
            stages = self.model(image)
        chosen = [stages[math.ceil(depth * len(stages)) - 1] for depth in self.depths]
        size, resize = chosen[0].shape[2:], torch.nn.functional.interpolate
        maps = [m if m.shape[2:] == size else resize(m, size, mode="bilinear") for m in chosen]
        return torch.cat(maps, 1).permute(0, 2, 3, 1)


def import_timm() -> Any:
    try:
        import torchvision  # noqa: F401
    except (ImportError, RuntimeError):
        # It fails beside any other build of PyTorch than its own. timm's models don't need it.
        for part in "", ".ops", ".ops.misc", ".transforms", ".transforms.functional", ".datasets":
            sys.modules[f"torchvision{part}"] = MagicMock(FrozenBatchNorm2d=type("Unused", (), {}))
    import timm

    return timm


def _create(folder: Path, loading: Loading) -> Any:
    timm, config = import_timm(), json.loads((folder / "config.json").read_bytes())
    layers = vars(torch.nn) | vars(timm.layers)
    arguments = {
        key: layers[value] if key.endswith("_layer") else value
        for key, value in loading.arguments.items()
    }
    if loading.normalisation or config.get("pretrained_cfg", config).get("fixed_input_size"):
        arguments["img_size"] = SIDE
    source = f"local-dir:{folder}"
    model = timm.create_model(source, pretrained=True, **arguments)
    if hasattr(model, "forward_intermediates"):
        return model
    return timm.create_model(source, pretrained=True, features_only=True, **arguments)


def export(folder: Path, loading: Loading, out: Path) -> None:
    network = _FeatureGrid(_create(folder, loading), loading).eval()
    image = np.random.default_rng(0).integers(0, 256, (1, SIDE, SIDE, 3), np.uint8)
    with torch.no_grad():
        expected = network(torch.tensor(image)).numpy()
    # ONNX Runtime optimises it when it loads; doing so here would copy all the weights.
    options = {"input_names": [RGB], "opset_version": OPSET, "optimize": False, "verbose": False}
    program = torch.onnx.export(network, (torch.tensor(image),), dynamo=True, **options)
    out.mkdir()
    _save(program.model, out)
    del network, program
    found = Encoder("", (out / GRAPH).read_bytes(), Weights.read(out / WEIGHTS)).features(image)
    if not np.abs(found - expected).max() <= _TOLERANCE * expected.std():
        raise ValueError("its ONNX graph gives other features than PyTorch")


def _save(exported: Any, out: Path) -> None:
    RemoveUnusedNodesPass()(exported)  # the blocks after the last one that is read
    onnx_ir.save(exported, out / GRAPH, external_data=WEIGHTS)
    model = onnx.load(out / GRAPH, load_external_data=False)
    graph = model.graph
    # Its notes hold stack traces, and so this computer's paths.
    for part in graph, *graph.node, *graph.initializer, *graph.input, *graph.output:
        part.ClearField("metadata_props")
    graph.ClearField("value_info")
    (out / GRAPH).write_bytes(model.SerializeToString())


if __name__ == "__main__":
    try:
        export(Path(sys.argv[1]), Loading(**json.loads(sys.argv[2])), Path(sys.argv[3]))
    except Exception as error:  # the last line is what the user is told
        sys.exit(" ".join(str(error).split())[:300] or type(error).__name__)
