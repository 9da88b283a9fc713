"""The built-in features: colour, and the shapes of nuclei and fibres. They need no download."""

import numpy as np
from onnx import TensorProto

from steadyslide.core.geometry import Floats
from steadyslide.models.encoders.encoder import SIDE, Encoder
from steadyslide.models.graphs import RGB, GraphBuilder

BUILT_IN = "builtin"

# In pixels. Planes are first averaged to a quarter of the side, and end at an eighth.
_POOLED, _GRID = SIDE // 4, SIDE // 8
_NEIGHBOURHOODS = (4, 16)
_CONTRAST_REACH = 20
_OCTAVES = (1, 2, 4)


def filter_bank() -> Encoder:
    add = _Planes("filters")
    rgb = add("Transpose", add("Cast", RGB, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    density = add("Log", add("Div", 256.0, add("Add", rgb, 1.0)))
    logarithms, colour_steps = _colour(add, add.blur(density, SIDE, 1, SIDE // 2))
    # Eosin lets red through, so that channel shows nuclei, also beside DAB.
    nuclei = _normalised(add, add.blur(add.mix(density, [[1, 0, 0]]), SIDE, 0.8, SIDE))
    octaves = [_shapes(add, nuclei, octave) for octave in _OCTAVES]
    levels = add.pool(add.steps(nuclei, [-2, -1.25, -0.5, 0.25, 1, 2], 1), SIDE)
    amounts = add.join(*colour_steps, levels, *(strengths for strengths, _ in octaves))
    values = add.join(logarithms, *(coherence for _, coherence in octaves))
    planes = []
    for sigma in _NEIGHBOURHOODS:
        planes.append(add("Sqrt", add("Add", add.blur(amounts, _POOLED, sigma, _GRID), 0.01)))
        planes.append(add.blur(values, _POOLED, sigma, _GRID))
    features = add("Transpose", add.join(*planes), perm=[0, 2, 3, 1])
    return Encoder(BUILT_IN, add.model({RGB: TensorProto.UINT8}, features).SerializeToString())


class _Planes(GraphBuilder):
    """Operations on (n, planes, side, side). Whatever its side, a plane spans the whole image."""

    def blur(self, planes: str, side: int, sigma: float, new_side: int) -> str:
        """As products with a matrix, which needs no padding and resamples on the way."""
        old, new = ((np.arange(length) + 0.5) * SIDE / length for length in (side, new_side))
        distance = np.abs(new[:, None] - old) / sigma
        matrix = np.exp(-(distance**2) / 2) * (distance < 4)
        matrix /= matrix.sum(1, keepdims=True)
        return self("MatMul", matrix, self("MatMul", planes, matrix.T))

    def pool(self, planes: str, side: int, new_side: int = _POOLED) -> str:
        step = [side // new_side] * 2
        return self("AveragePool", planes, kernel_shape=step, strides=step)

    def mix(self, planes: str, weights: list[list[float]]) -> str:
        return self("Conv", planes, np.array(weights, float)[..., None, None])

    def steps(self, plane: str, starts: list[float], width: float) -> str:
        """Return a plane for each start, which rises from 0 there to 1 a width later."""
        above = self("Sub", plane, np.array(starts, float)[:, None, None])
        return self("Clip", self("Div", above, float(width)), 0.0, 1.0)

    def length(self, planes: str) -> str:
        return self("Sqrt", self.mix(self("Mul", planes, planes), [[1, 1]]))

    def join(self, *planes: str) -> str:
        return self("Concat", *planes, axis=1)


def _colour(add: _Planes, density: str) -> tuple[str, list[str]]:
    """Return the channels' log densities, and soft histograms of darkness and of hue."""
    darkness = add.mix(density, [[1 / 3] * 3])
    hue = add("Div", add.mix(density, [[1, -0.6, 0]]), add("Add", darkness, 0.15))
    steps = [
        add.steps(add("Log", add("Add", darkness, 0.03)), [n / 2 for n in range(-5, 2)], 0.5),
        add.steps(hue, [n * 0.15 for n in range(-3, 4)], 0.15),
    ]
    logarithms = add("Log", add("Add", density, 0.05))
    return add.pool(logarithms, SIDE // 2), [add.pool(one, SIDE // 2) for one in steps]


def _normalised(add: _Planes, plane: str) -> str:
    """Take away the local mean and contrast, which change most with stain and scanner."""
    moments = add.pool(add.join(plane, add("Mul", plane, plane)), SIDE)
    local = add.blur(moments, _POOLED, _CONTRAST_REACH, SIDE)
    mean = add.mix(local, [[1, 0]])
    variance = add("Relu", add("Sub", add.mix(local, [[0, 1]]), add("Mul", mean, mean)))
    return add("Div", add("Sub", plane, mean), add("Sqrt", add("Add", variance, 0.03**2)))


def _shapes(add: _Planes, plane: str, octave: int) -> tuple[str, str]:
    """Return the strengths of blobs, ridges and edges at one scale, and how parallel edges are."""
    side = SIDE // octave
    padded = add("Pad", add.pool(plane, SIDE, side), [0, 0, 4, 4] * 2, mode="reflect")
    x, y, xx, yy, xy = _derivatives()
    slope, curvature, skew = (
        add("Conv", padded, np.array(kernels)[:, None])
        for kernels in ([x, y], [xx + yy], [xx - yy, 2 * xy])
    )
    ridge = add.length(skew)
    blobs: list[list[float]] = [[1, -1], [-1, -1], [0, 1], [1, 0], [-1, 0]]
    strengths = add.join(add("Relu", add.mix(add.join(curvature, ridge), blobs)), add.length(slope))
    # The structure tensor, from the products xx, yy and twice xy.
    products = add.join(
        add("Mul", slope, slope), add("Mul", slope, add.mix(slope, [[0, 1], [1, 0]]))
    )
    coherence = []
    for sigma in 4, 10:
        tensor = add.blur(add.pool(products, side), _POOLED, sigma, _POOLED)
        directed = add.length(add.mix(tensor, [[1, -1, 0, 0], [0, 0, 1, 1]]))
        coherence.append(add("Div", directed, add("Add", add.mix(tensor, [[1, 1, 0, 0]]), 1e-3)))
    return add.pool(strengths, side), add.join(*coherence)


def _derivatives() -> list[Floats]:
    """Return the kernels x, y, xx, yy and xy of a Gaussian, 9 px wide."""
    steps, variance = np.arange(-4.0, 5), 1.3
    bell = np.exp(-(steps**2) / (2 * variance))
    bell /= bell.sum()
    first, second = steps / variance * bell, (steps**2 / variance - 1) / variance * bell
    pairs = (bell, first), (first, bell), (bell, second), (second, bell), (first, first)
    return [np.outer(down, across) for down, across in pairs]
