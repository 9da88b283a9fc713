"""Someone else's ONNX classifier or segmenter, wrapped as a bundle."""

import hashlib
import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from onnx import TensorProto, helper, numpy_helper

from steadyslide.core.errors import BundleError, SettingsError
from steadyslide.core.geometry import MicronsPerPx
from steadyslide.models.bundle import Bundle, load_bundle, open_session, require_no_bundle
from steadyslide.models.card import ModelCard, Window
from steadyslide.models.probing import Probe, Unsupported
from steadyslide.settings.labels import MAX_CLASSES, name_key

_OPSET = 13
_LEAST_PROBABILITY = 1e-7
_INPUT, _OUTPUT = "steadyslide_rgb", "steadyslide_logits"


@dataclass(frozen=True)
class Foreign:
    """What the user says of a graph."""

    path: Path
    mpp: MicronsPerPx
    classes: Sequence[str]  # in the order of its outputs
    mean: Sequence[float] = (0, 0, 0)
    std: Sequence[float] = (1, 1, 1)
    size: int | None = None  # of its input, where the graph leaves that open

    def __post_init__(self) -> None:
        keys = [name_key(name) for name in self.classes]
        if not (
            all(keys) and "other" in keys and 2 <= len(set(keys)) == len(keys) <= MAX_CLASSES + 1
        ):
            raise SettingsError(
                "--classes names each output of the graph once, in its order, and calls the one "
                "that is no target `other`, as in other,tumour."
            )
        values = [*self.mean, *self.std]
        if (
            len(self.mean) != 3
            or len(self.std) != 3
            or not all(0 <= abs(v) <= 2 for v in values)
            or 0 in self.std
        ):
            raise SettingsError(
                "--mean and --std take red, green and blue on the scale from 0 to 1, such as "
                "0.485,0.456,0.406. Divide values of up to 255 by 255."
            )
        if not 0 < self.mpp < math.inf:
            raise SettingsError(
                f"--mpp is {self.mpp}. Give the µm per pixel that it was trained at."
            )


def import_graph(foreign: Foreign, out: Path) -> Bundle:
    require_no_bundle(out)
    model = _load(foreign.path)
    try:
        _take_rgb(model, foreign)
        probe = Probe(open_session(model.SerializeToString()), len(foreign.classes), foreign.size)
        window = probe.window()
        _give_logits(model, probe, window, foreign)
    except Unsupported as error:
        raise BundleError(f"{foreign.path} can't be imported: {error}") from error
    graph = model.SerializeToString()
    card = ModelCard(
        name=foreign.path.stem,
        task="tiles" if probe.is_classifier else "pixels",
        classes=["other", *(name.strip() for name in foreign.classes if name_key(name) != "other")],
        mpp=foreign.mpp,
        window=window,
        onnx_sha256=hashlib.sha256(graph).hexdigest(),
    )
    Bundle(card, graph).save(out)
    return load_bundle(out)


def _load(path: Path) -> onnx.ModelProto:
    try:
        model = onnx.load(path, "protobuf")
        opset = next(one.version for one in model.opset_import if one.domain in ("", "ai.onnx"))
        model = onnx.version_converter.convert_version(model, _OPSET) if opset < _OPSET else model
        open_session(model.SerializeToString())
    except Exception as error:  # ONNX's errors, protobuf's and the runtime's share no narrower base
        cause = " ".join(str(getattr(error, "strerror", None) or error).split())[:300].rstrip(".")
        raise BundleError(
            f"{path} is no ONNX graph that can be run here: {cause or 'it is empty'}. Export it "
            "with standard operators, under 2 GiB, and keep any .data file beside it."
        ) from error
    return model


class _Chain:
    """Nodes that each take the one before."""

    def __init__(self, graph: onnx.GraphProto, first: str) -> None:
        self.graph, self.last, self.nodes = graph, first, list[onnx.NodeProto]()

    def then(self, operator: str, *inputs: Any, output: str = "", **attributes: Any) -> str:
        name = f"steadyslide_{len(self.graph.node)}_{len(self.nodes)}"
        names = [one if isinstance(one, str) else f"{name}_{n}" for n, one in enumerate(inputs)]
        constants = (
            pair for pair in zip(inputs, names, strict=True) if not isinstance(pair[0], str)
        )
        self.graph.initializer.extend(numpy_helper.from_array(*pair) for pair in constants)
        node = helper.make_node(operator, [self.last, *names], [output or name], **attributes)
        self.nodes.append(node)
        self.last = output or name
        return self.last


def _take_rgb(model: onnx.ModelProto, foreign: Foreign) -> None:
    """Put the scaling before the graph, so that it takes 8-bit RGB, channels last."""
    graph = model.graph
    weights = {one.name for one in graph.initializer}
    inputs = [one for one in graph.input if one.name not in weights]
    if len(inputs) != 1:
        raise Unsupported(f"it has {len(inputs)} inputs. Export it with the image as its only one.")
    tensor, name = inputs[0].type.tensor_type, inputs[0].name
    shape = [dim.dim_value if dim.dim_value > 0 else None for dim in tensor.shape.dim]
    if tensor.elem_type not in (TensorProto.FLOAT, TensorProto.FLOAT16, TensorProto.DOUBLE):
        raise Unsupported("its input is not of floats. Export it to take RGB from 0 to 1.")
    if len(shape) != 4 or 3 not in (shape[1], shape[3]):
        raise Unsupported(f"its input has the shape {shape}. Export it to take batches of RGB.")
    chain, channels_first = _Chain(graph, _INPUT), shape[1] == 3
    chain.then("Cast", to=TensorProto.FLOAT)
    chain.then("Sub", np.array(foreign.mean, np.float32) * 255)
    chain.then("Div", np.array(foreign.std, np.float32) * 255)
    if channels_first:
        chain.then("Transpose", perm=[0, 3, 1, 2])
    chain.then("Cast", to=tensor.elem_type, output=name)
    own = [shape[0], *(shape[2:] if channels_first else shape[1:3]), 3]
    graph.input.remove(inputs[0])
    graph.input.insert(0, helper.make_tensor_value_info(_INPUT, TensorProto.UINT8, own))
    for place, node in enumerate(chain.nodes):
        graph.node.insert(place, node)


def _give_logits(model: onnx.ModelProto, probe: Probe, window: Window, foreign: Foreign) -> None:
    """Make its one output (n, rows, columns, targets): each target's logit against `other`."""
    graph, names = model.graph, [name_key(name) for name in foreign.classes]
    chain = _Chain(graph, probe.output)
    chain.then("Cast", to=TensorProto.FLOAT)
    if probe.is_classifier:
        chain.then("Reshape", np.array([-1, 1, 1, probe.channels]))
    elif probe.class_axis is None:
        chain.then("Unsqueeze", np.array([3]))
    elif probe.class_axis == 1:
        chain.then("Transpose", perm=[0, 2, 3, 1])
    if rim := (window.margin - probe.own_margin) // window.cell:
        chain.then("Slice", np.array([rim, rim]), np.array([-rim, -rim]), np.array([1, 2]))
    if probe.channels == 1 and probe.gives_probabilities:
        chain.then("Mul", np.array([-1, 1], np.float32))
        chain.then("Add", np.array([1, 0], np.float32))
    elif probe.channels == 1:
        chain.then("Mul", np.array([0, 1], np.float32))
    if probe.gives_probabilities:
        chain.then("Max", np.array([_LEAST_PROBABILITY], np.float32))
        chain.then("Log")
    other = 0 if probe.channels == 1 else names.index("other")
    each = np.eye(len(names), dtype=np.float32)
    chain.then("MatMul", np.delete(each - each[:, [other]], other, 1), output=_OUTPUT)
    graph.node.extend(chain.nodes)
    del graph.output[:]
    graph.output.append(helper.make_tensor_value_info(_OUTPUT, TensorProto.FLOAT, None))
