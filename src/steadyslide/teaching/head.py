"""The linear head: how it is fitted, and its graph."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import onnx
from onnx import TensorProto

from steadyslide.core.geometry import Floats
from steadyslide.models.card import Window
from steadyslide.models.graphs import GraphBuilder

_SHRINKAGE = 0.1


class Head(NamedTuple):
    weights: Floats  # (features, targets)
    bias: Floats


def fit_head(classes: Sequence[Floats]) -> Head:
    """Linear discriminant analysis of each class's rows; `other` comes first."""
    means = np.array([rows.mean(0) for rows in classes])
    scatter = np.mean([np.cov(rows.T, bias=True) for rows in classes], 0)
    scatter += np.diag(_SHRINKAGE * (scatter.diagonal() + means.var(0)) + 1e-6)
    weights = np.linalg.solve(scatter, means.T)
    bias = -(means.T * weights).sum(0) / 2
    return Head(weights[:, 1:] - weights[:, :1], bias[1:] - bias[0])


def head_graph(head: Head, inputs: dict[str, int], window: Window) -> onnx.ModelProto:
    """Map each encoder's features, by name with their channels, to logits for a window's core."""
    add, side = GraphBuilder("head"), window.size // window.cell
    parts = np.split(head.weights, np.cumsum(list(inputs.values()))[:-1])
    maps = [
        add("Resize", add("MatMul", name, part), "", "", [side, side], axes=[1, 2], mode="linear")
        for name, part in zip(inputs, parts, strict=True)
    ]
    rim = window.margin // window.cell
    core = add("Slice", add("Sum", *maps, head.bias), [rim, rim], [-rim, -rim], [1, 2])
    return add.model(dict.fromkeys(inputs, TensorProto.FLOAT), core)
