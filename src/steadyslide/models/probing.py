"""Finding a foreign graph's layout, stride and receptive field by running it."""

import math
from typing import Any

import cv2
import numpy as np

from steadyslide.core.geometry import Floats, Pixels
from steadyslide.models.bundle import run_in_batches
from steadyslide.models.card import Window

_SIDES = (256, 224, 252, 288, 384, 512, 572)  # tried in turn where the graph leaves its size open
_ALIGNMENTS = (1, 2, 4, 8, 16, 32, 64)
_MAX_REACH = 256
_BLOCK = 512  # its activations are unknown, so blocks are small
_RIM_SHARE = 8  # of a fixed window, the outer eighth only gives context


class Unsupported(Exception):
    """The message is the cause and the way out."""


class Probe:
    """Takes a session of 8-bit RGB, channels last."""

    def __init__(self, session: Any, classes: int, size: int | None) -> None:
        self._session = session
        _, height, width, _ = (
            n if isinstance(n, int) else None for n in session.get_inputs()[0].shape
        )
        if height != width or (size and height not in (None, size)):
            raise Unsupported(f"it takes {height} × {width} px. Export it for squares of --size.")
        self._is_fixed = bool(height or size)
        self._side, outputs = self._first_run([height or size] if self._is_fixed else _SIDES)
        # An auxiliary head comes after the main one.
        fitting = [name for name, values in outputs.items() if _channels(values, classes)]
        if not fitting:
            found = "; ".join(f"{v.dtype} {list(v.shape[1:])}" for v in outputs.values())
            raise Unsupported(
                f"it gives {found} for each image, and not a float for each of {classes} classes. "
                "Check --classes, and export it without a final argmax."
            )
        self.output, values = fitting[0], outputs[fitting[0]]
        self.class_axis, self.channels = _channels(values, classes) or (None, 0)
        self.is_classifier = values[0].size == self.channels
        if not np.isfinite(values).all():
            raise Unsupported("its output is not finite. Check --mean and --std.")
        self.gives_probabilities = bool(values.min() >= 0 and values.max() <= 1) and (
            self.channels == 1 or np.allclose(values.sum(self.class_axis), 1, atol=0.01)
        )
        self.own_margin = 0  # what an unpadded network takes off each side

    def window(self) -> Window:
        side = self._side
        if self.is_classifier:
            if not self._is_fixed:
                raise Unsupported(
                    "it takes tiles of any size. Give the one it learnt on as --size."
                )
            return Window(size=side, cell=side, align=side, halo=0)
        rows, columns = self._map(_texture(side, side)).shape[1:3]
        cell = max(side // rows, 1)
        self.own_margin, odd = divmod(side - rows * cell, 2)
        if rows != columns or odd or self.own_margin < 0:
            raise Unsupported(
                f"it maps {side} px to {rows} × {columns} values, which is no whole stride. "
                "Export it with an output of the input's size, or give another --size."
            )
        if not (self._is_fixed or self.own_margin) and (sizes := self._convolutional(cell)):
            return Window(size=side, cell=cell, align=sizes[0], halo=sizes[1], block=_BLOCK)
        # Whatever it computes over a whole window is then the same in every block.
        margin = self.own_margin or side // _RIM_SHARE // cell * cell
        align = side - 2 * margin
        return Window(size=side, cell=cell, align=align, halo=0, margin=margin, fixed=True)

    def _convolutional(self, cell: int) -> tuple[int, int] | None:
        """Return `align` and `halo` if any aligned part gives what the whole image gives."""
        side = self._side
        strip = _texture(side, 2 * (_MAX_REACH + side))
        for align in (one for one in _ALIGNMENTS if one % cell == 0 and side % one == 0):
            try:
                whole, part = self._map(strip), self._map(strip[:, :, align : -2 * align])
                self._map(strip[:, :align, :align])
            except Exception:  # ONNX Runtime's errors share no narrower base
                continue
            if part.shape[2] * cell != strip.shape[2] - 3 * align:
                continue
            change = np.abs(whole[:, :, align // cell : -2 * align // cell] - part).max((0, 1, 3))
            places = np.flatnonzero(change > 1e-5 * np.abs(whole).max())
            reach = cell * (1 + np.minimum(places, len(change) - 1 - places).max(initial=-1))
            if reach <= _MAX_REACH:
                return align, math.ceil(reach / align) * align
        return None

    def _first_run(self, sides: Any) -> tuple[int, dict[str, Any]]:
        names = [output.name for output in self._session.get_outputs()]
        for side in sides:
            extremes = np.full((2, side, side, 3), [[[[0]]], [[[255]]]], np.uint8)
            images = np.concatenate([_texture(side, side), extremes])
            try:
                return side, {name: run_in_batches(self._session, images, name) for name in names}
            except Exception as error:  # as above
                cause = str(error)[-200:]
        raise Unsupported(f"it does not run on {side} px: {cause} Give its input's side as --size.")

    def _map(self, images: Pixels) -> Floats:
        values = run_in_batches(self._session, np.ascontiguousarray(images), self.output)
        return (
            values[..., None]
            if self.class_axis is None
            else np.moveaxis(values, self.class_axis, -1)
        )


def _channels(values: Any, classes: int) -> tuple[int | None, int] | None:
    """Return the axis of the classes and its length. Two classes may share one value."""
    lengths = (classes, 1) if classes == 2 else (classes,)
    if values.dtype.kind != "f":
        return None
    if values.ndim in (1, 3):
        return (
            (None, 1)
            if classes == 2 and (values.ndim == 1 or values.shape[1] == values.shape[2])
            else None
        )
    for axis in (1, values.ndim - 1):
        rest = np.delete(values.shape[1:], axis - 1)
        if values.ndim in (2, 4) and values.shape[axis] in lengths and len(set(rest)) <= 1:
            return axis, values.shape[axis]
    return None


def _texture(height: int, width: int) -> Pixels:
    """Return one image with structure at every scale."""
    rng = np.random.default_rng(0)
    layers = [
        rng.integers(0, 64, (height // n + 1, width // n + 1, 3), np.uint8) for n in (1, 4, 16, 64)
    ]
    return np.asarray(sum(cv2.resize(one, (width, height)) for one in layers), np.uint8)[None]
