"""Stain vectors and colour deconvolution (Ruifrok and Johnston, 2001), in base-10 density."""

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import ArrayLike

from steadyslide.core.geometry import Floats, Pixels

WHITE = (255.0, 255.0, 255.0)
HAEMATOXYLIN_DENSITY = [0.650, 0.704, 0.286]
DAB_DENSITY = [0.268, 0.570, 0.776]


def unit_vector(densities: ArrayLike) -> Floats:
    vector = np.asarray(densities, np.float64)
    return (vector / np.linalg.norm(vector)).astype(np.float32)


HAEMATOXYLIN = unit_vector(HAEMATOXYLIN_DENSITY)
EOSIN = unit_vector((0.072, 0.990, 0.105))
DAB = unit_vector(DAB_DENSITY)
STAIN_MATRIX = np.stack([HAEMATOXYLIN, EOSIN, DAB])


def optical_density(rgb: Pixels, white: Sequence[float] = WHITE) -> Floats:
    """Return planes of red, green and blue density; negative where brighter than `white`."""
    # Black has no finite density, so it counts as the darkest grey.
    levels = np.maximum(np.arange(256), 1)
    tables = np.log10(np.asarray(white)[:, None] / levels).astype(np.float32)
    return np.stack([cv2.LUT(*pair) for pair in zip(cv2.split(rgb), tables, strict=True)])


def separate(density: Floats, first: ArrayLike, second: ArrayLike) -> list[Floats]:
    """Return the amounts of two stains, and third the rest, at right angles to both."""
    stains = [unit_vector(first), unit_vector(second)]
    unmixing = np.linalg.inv(np.array([*stains, unit_vector(np.cross(stains[0], stains[1]))]))
    red, green, blue = density
    # Not a matrix product: BLAS may round a pixel differently in arrays of another size.
    return [r * red + g * green + b * blue for r, g, b in unmixing.T]


def mix(amounts: Floats, stains: ArrayLike, white: Sequence[float] = WHITE) -> Floats:
    """Return the colours, from 0 to 255, that these amounts of stains (one a row) let through."""
    density = amounts @ np.asarray(stains, np.float32)
    colours: Floats = np.asarray(white, np.float32) * np.exp(-np.float32(np.log(10)) * density)
    return colours


def restained(rgb: Pixels, haematoxylin: float, eosin: float) -> Pixels:
    """Return the image with so many times its amount of each stain."""
    mixing = np.linalg.inv(STAIN_MATRIX) @ np.diag([haematoxylin, eosin, 1]) @ STAIN_MATRIX
    density = cv2.transform(cv2.merge(list(optical_density(rgb))), -np.log(10) * mixing.T)
    return np.asarray(cv2.convertScaleAbs(cv2.exp(density), alpha=255))
