"""A layer: a code for each pixel of any grid, and the colours of the codes."""

import io
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from steadyslide.core.drawing import class_colour
from steadyslide.core.geometry import Box, Grid, Pixels

# A code's remainder by this is its class, from 1; the rest tells touching objects apart.
CODES = 128

Window = Callable[[Grid, Box], NDArray[Any]]

_NEIGHBOURS = cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))
# From probability 0 to 1, with opacity. Neither haematoxylin, eosin nor DAB has these colours.
_RAMP = (
    (0, 190, 255, 0),
    (0, 190, 255, 110),
    (0, 200, 140, 150),
    (150, 220, 0, 170),
    (255, 230, 0, 180),
)


class Key(NamedTuple):
    """One entry of a legend."""

    name: str
    colour: str
    is_point: bool = False


def hex_colour(rgb: Sequence[int]) -> str:
    return "#" + bytes(rgb).hex()


def class_keys(names: Sequence[str]) -> list[Key]:
    """In the colours of `segment`'s own pictures."""
    return [Key(name, hex_colour(class_colour(number))) for number, name in enumerate(names, 1)]


@dataclass(frozen=True)
class Layer:
    """Classes, each washed with its colour and outlined."""

    window: Window
    legend: Sequence[Key]
    fill: float = 0.3
    bold_below: float = math.inf  # at a finer scale, the outline also has a pixel outside the edge

    def describe(self) -> dict[str, object]:
        return {"legend": [key._asdict() for key in self.legend]}

    def png(self, codes: NDArray[Any], scale: float, is_filled: bool) -> bytes:
        """`codes` has a rim of one pixel, from which outlines are found without seams."""
        exact = codes if codes.dtype == np.uint8 else codes.astype(np.float64)
        is_edge = cv2.morphologyEx(exact, cv2.MORPH_GRADIENT, _NEIGHBOURS) > 0
        classes = (codes % CODES).astype(np.uint8)
        if scale < self.bold_below:
            classes = np.where(classes, classes, cv2.dilate(classes, _NEIGHBOURS))
        indices = classes + is_edge * np.uint8(CODES)
        palette = np.zeros((2, CODES, 4), np.uint8)
        for number, key in enumerate(self.legend[: CODES - 1], 1):
            palette[:, number, :3] = list(bytes.fromhex(key.colour[1:]))
            palette[:, number, 3] = 255 * self.fill * is_filled, 255
        return _png(indices, palette)


class Probability(Layer):
    """Its codes run from 0 to 255."""

    def describe(self) -> dict[str, object]:
        return {"legend": [], "ramp": [hex_colour(rgba) for rgba in _RAMP]}

    def png(self, codes: NDArray[Any], scale: float, is_filled: bool) -> bytes:
        stops = np.linspace(0, 255, len(_RAMP))
        channels = [np.interp(range(256), stops, channel) for channel in np.transpose(_RAMP)]
        return _png(codes, np.column_stack(channels).astype(np.uint8))


def _png(indices: Pixels, palette: Pixels) -> bytes:
    image, encoded = Image.fromarray(indices[1:-1, 1:-1]), io.BytesIO()
    image.putpalette(palette.tobytes(), "RGBA")
    image.save(encoded, "PNG", compress_level=1)
    return encoded.getvalue()
