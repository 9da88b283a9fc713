"""The built-in features: stain density and its texture, at several scales. They need no weights."""

import cv2
import numpy as np
from onnx import TensorProto

from steadyslide.models.encoders.encoder import Encoder
from steadyslide.models.graphs import RGB, GraphBuilder

CELL = 4


def filter_bank() -> Encoder:
    add = GraphBuilder("filters")

    def blurred(planes: str, sigma: float, channels: int) -> str:
        radius = round(2.5 * sigma)
        kernel = np.tile(cv2.getGaussianKernel(2 * radius + 1, sigma), (channels, 1, 1, 1))
        planes = add("Pad", planes, [0, 0, radius, radius] * 2, mode="reflect")
        planes = add("Conv", planes, kernel, group=channels)
        return add("Conv", planes, kernel.swapaxes(2, 3), group=channels)

    rgb = add("Transpose", add("Cast", RGB, to=TensorProto.FLOAT), perm=[0, 3, 1, 2])
    density = add("Log", add("Div", 256.0, add("Add", rgb, 1.0)))
    levels = [density, *(blurred(density, sigma, 3) for sigma in (1, 2, 4))]
    detail = [add("Abs", add("Sub", levels[n], levels[n + 1])) for n in range(3)]
    planes = add("Concat", density, *detail, axis=1)
    cells = add("AveragePool", planes, kernel_shape=[CELL] * 2, strides=[CELL] * 2)
    pooled = add("Concat", *(blurred(cells, sigma, 12) for sigma in (0.7, 1.5, 3)), axis=1)
    features = add("Transpose", add("Log", add("Add", pooled, 0.01)), perm=[0, 2, 3, 1])
    return Encoder("builtin", add.model({RGB: TensorProto.UINT8}, features).SerializeToString())
