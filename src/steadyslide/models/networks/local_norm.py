"""The first step of `compact`, which evens out mean and contrast."""

import keras
import numpy as np
from keras import ops

from steadyslide.models.networks.base import Tensor
from steadyslide.models.networks.compact import NORM_CELLS, NORM_STRIDE

_LEAST_DEVIATION = 0.05  # keeps the noise of empty glass from being blown up into texture

# A row of one cell's pixels is a vector, so that work on full-size images is a matrix product:
# ONNX Runtime pools and resizes three channels several times slower.
_CHANNELS = np.eye(3, dtype=np.float32)
_OFFSETS = (np.arange(NORM_STRIDE, dtype=np.float32) + 0.5) / NORM_STRIDE - 0.5
_ROW_MEAN = np.tile(_CHANNELS / NORM_STRIDE, (NORM_STRIDE, 1))
_ROW_FROM_THREE_CELLS = np.kron(
    np.maximum([-_OFFSETS, 1 - np.abs(_OFFSETS), _OFFSETS], 0), _CHANNELS
)


class LocalNorm(keras.layers.Layer):  # type: ignore[misc]
    """Subtracts each channel's mean over 112 px, and divides by its deviation there."""

    def compute_output_shape(self, shape: tuple[int | None, ...]) -> tuple[int | None, ...]:
        return shape

    def call(self, image: Tensor) -> Tensor:
        shape = ops.shape(image)
        rows = ops.reshape(image, (-1, 3 * NORM_STRIDE))
        by_cell = (-1, shape[1], shape[2] // NORM_STRIDE, 3)

        def local_mean(values: Tensor) -> Tensor:
            columns = ops.reshape(ops.matmul(values, _ROW_MEAN), by_cell)
            cells = ops.average_pool(columns, (NORM_STRIDE, 1), (NORM_STRIDE, 1))
            return ops.average_pool(cells, NORM_CELLS, 1, "same")

        def enlarged(cells: Tensor) -> Tensor:
            wider = ops.concatenate([cells[:, :, :1], cells, cells[:, :, -1:]], 2)
            three = ops.concatenate([wider[:, :, :-2], cells, wider[:, :, 2:]], 3)
            tall = ops.image.resize(three, by_cell[1:3], "bilinear")
            return ops.matmul(ops.reshape(tall, (-1, 9)), _ROW_FROM_THREE_CELLS)

        mean = local_mean(rows)
        variance = ops.relu(local_mean(rows * rows) - mean * mean)
        gain = 1 / ops.sqrt(variance + _LEAST_DEVIATION**2)
        return ops.reshape((rows - enlarged(mean)) * enlarged(gain), (-1, shape[1], shape[2], 3))
