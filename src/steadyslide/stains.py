"""Stain vectors and colour deconvolution (Ruifrok and Johnston, 2001), in base-10 density."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import ArrayLike

from steadyslide.geometry import Floats, Pixels

WHITE = (255.0, 255.0, 255.0)


def unit_vector(densities: ArrayLike) -> Floats:
    vector = np.asarray(densities, np.float64)
    return (vector / np.linalg.norm(vector)).astype(np.float32)


HAEMATOXYLIN = unit_vector((0.650, 0.704, 0.286))
EOSIN = unit_vector((0.072, 0.990, 0.105))
DAB = unit_vector((0.268, 0.570, 0.776))


def optical_density(rgb: Pixels, white: Sequence[float] = WHITE) -> Floats:
    """Return the red, green and blue density of each pixel; negative if brighter than `white`."""
    # Black has no finite density, so it counts as the darkest grey.
    levels = np.maximum(np.arange(256), 1)
    tables = np.log10(np.asarray(white)[:, None] / levels).astype(np.float32)
    return np.stack([table[rgb[..., channel]] for channel, table in enumerate(tables)], axis=-1)


def separate(density: Floats, first: ArrayLike, second: ArrayLike) -> Floats:
    """Return the amounts of two stains, and third the rest, at right angles to both."""
    stains = [unit_vector(first), unit_vector(second)]
    unmixing = np.linalg.inv(np.array([*stains, unit_vector(np.cross(*stains))]))
    # Not a matrix product: BLAS may round a pixel differently in arrays of another size.
    amounts: Floats = sum(density[..., [channel]] * unmixing[channel] for channel in range(3))
    return amounts


def mix(amounts: Floats, stains: ArrayLike, white: Sequence[float] = WHITE) -> Floats:
    """Return the colours, from 0 to 255, that these amounts of stains (one a row) let through."""
    density = amounts @ np.asarray(stains, np.float32)
    colours: Floats = np.asarray(white, np.float32) * np.exp(-np.float32(np.log(10)) * density)
    return colours
