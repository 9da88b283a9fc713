"""The linear head: how it is fitted, and its graph."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import onnx
from onnx import TensorProto, helper
from scipy.linalg import cholesky, solve_triangular
from scipy.optimize import minimize
from scipy.special import log_softmax

from steadyslide.core.geometry import Floats
from steadyslide.models.encoders.encoder import SIDE, Encoder
from steadyslide.models.graphs import RGB, GraphBuilder
from steadyslide.teaching.features import WINDOW

# Strokes lie well inside their class, so a head finds too little of a thin or unusual target.
THRESHOLD = 0.42

_STABILITY = 2.0  # the weight of changes under distortion, against that of large weights
_ENCODER_SHARE = 10.0  # of the prior variance, against the built-in features'
_LEAST_EVIDENCE = 50  # in shapes; with few, the head must still follow each of them
_MEAN_MARGIN = 2.5  # in logits
_CERTAIN = 10.0


class Example(NamedTuple):
    """One shape."""

    rows: Floats  # of features, from a sample of its cells
    cells_per_row: float


class Head(NamedTuple):
    weights: Floats  # (features, targets)
    bias: Floats


def fit_head(
    classes: Sequence[Sequence[Example]], changes: Floats, channels: Sequence[int]
) -> Head:
    """Logistic regression on each class's shapes; `other` comes first, and may have none.

    Stability Training penalises the squared change of a logit under distortion. For a linear head
    that is a quadratic form of its weights, like weight decay, so both are one whitening.
    """
    drawn = [shapes for shapes in classes if shapes]
    examples = [one for shapes in drawn for one in shapes]
    rows, lengths = np.vstack([one.rows for one in examples]), [len(one.rows) for one in examples]
    truth = np.repeat(np.repeat(range(len(drawn)), [*map(len, drawn)]), lengths)
    # Classes count alike, and a shape by the root of its size.
    shares = np.repeat([(one.cells_per_row / len(one.rows)) ** 0.5 for one in examples], lengths)
    shares = (shares / np.bincount(truth, shares)[truth] / len(drawn)).astype(np.float32)
    rows -= (mean := shares @ rows)
    root = cholesky(_penalty(shares @ rows**2, changes, channels), lower=True, check_finite=False)
    white = solve_triangular(root, rows.T, lower=True, check_finite=False).T
    scale = np.sqrt(shares @ (white**2).sum(1)) or np.float32(1)
    white = np.column_stack([white / scale, np.ones(len(rows), np.float32)])
    fitted = _logistic(white, truth, shares, _LEAST_EVIDENCE + len(examples))
    weights = solve_triangular(root.T, fitted[:-1]) / scale
    bias = fitted[-1] - mean @ weights
    if classes[0]:
        return Head(weights[:, 1:] - weights[:, :1], bias[1:] - bias[0])
    return Head(weights, bias + _CERTAIN)  # the logits sum to 0, so all tissue is some target


def _penalty(variance: Floats, changes: Floats, channels: Sequence[int]) -> Floats:
    looseness = np.repeat(
        [1, _ENCODER_SHARE * channels[0] / channels[-1]][: len(channels)], channels
    )
    stability = _STABILITY / len(changes) * (changes.T @ changes)
    # The last term keeps it positive definite where the drawn pixels are all alike.
    decay = variance / looseness + 1e-3 * stability.diagonal() + 1e-8
    return np.asarray(stability + np.diag(decay), np.float32)


def _logistic(rows: Floats, truth: Any, shares: Floats, evidence: float) -> Floats:
    wanted = np.eye(truth.max() + 1, dtype=np.float32)[truth]
    shape = rows.shape[1], wanted.shape[1]

    def loss(flat: Any) -> tuple[float, Any]:
        logs = log_softmax(rows @ flat.reshape(shape).astype(np.float32), 1)
        slope = rows.T @ (shares[:, None] * (np.exp(logs) - wanted))
        misfit = -float(shares @ (wanted * logs).sum(1))
        return misfit + flat @ flat / evidence, slope.ravel() + 2 * flat / evidence

    found = minimize(loss, np.zeros(np.prod(shape)), jac=True, method="L-BFGS-B", tol=1e-5)
    weights = found.x.reshape(shape).astype(np.float32)
    # The penalties shrink the logits, whose scale is restored unless nothing was learnt.
    logits = rows @ weights
    margin = shares @ (wanted * logits).sum(1) * shape[1] / (shape[1] - 1)
    return np.asarray(weights * _MEAN_MARGIN / max(margin, 0.25))


def head_graph(head: Head, inputs: dict[str, int]) -> onnx.ModelProto:
    """Map each encoder's features, by name with their channels, to logits for a window's core."""
    add, side = GraphBuilder("head"), WINDOW.size // WINDOW.cell
    parts = np.split(head.weights, np.cumsum(list(inputs.values()))[:-1])
    maps = [
        add("Resize", add("MatMul", name, part), "", "", [side, side], axes=[1, 2], mode="linear")
        for name, part in zip(inputs, parts, strict=True)
    ]
    rim = WINDOW.margin // WINDOW.cell
    core = add("Slice", add("Sum", *maps, head.bias), [rim, rim], [-rim, -rim], [1, 2])
    return add.model(dict.fromkeys(inputs, TensorProto.FLOAT), core)


def whole_graph(encoders: Sequence[Encoder], head: onnx.ModelProto) -> bytes:
    """Put the encoders, side by side, before the head."""
    whole = onnx.ModelProto()
    for part in [*(one.graph for one in encoders), head.SerializeToString()]:
        whole.MergeFromString(part)
    for field in whole.graph.input, whole.graph.output, whole.opset_import:
        del field[:]
    whole.graph.input.append(
        helper.make_tensor_value_info(RGB, TensorProto.UINT8, [1, SIDE, SIDE, 3])
    )
    whole.graph.output.extend(head.graph.output)
    whole.opset_import.extend(head.opset_import)
    return bytes(whole.SerializeToString())
