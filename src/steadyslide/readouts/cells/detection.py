"""Stained lymphocytes as points, in a block at 1 µm/px.

A scanner scales all densities, so a cell is judged by ratios: to its surroundings, and to the
slide's nuclei.
"""

from typing import NamedTuple

import cv2
import numpy as np

from steadyslide.core.geometry import Floats, Mask, Pixels
from steadyslide.core.morphology import disc, local_max, peaks, square
from steadyslide.readouts.stains import PER_DENSITY, Stains, blur

_SPACING = 3
_FINE, _CELL = 1.5, 2.2  # sigmas: one that only steadies a value, one that spans a cell
_NEIGHBOURHOOD = 61
_MIN_PEAK = 0.03
_CELL_PER_NUCLEUS = 2.5  # the darkness of a well stained cell, where none is near
_CLEAN_BACKGROUND = 3.5  # a cell with this many times the DAB around it counts however faint
_ROOTS = np.round(np.sqrt(255 * np.arange(256))).astype(np.uint8)


class Ratios(NamedTuple):
    strength: float  # its DAB above the background, over the darkness of a well stained cell
    solidity: float  # the share of its darkness that is too wide to be a granule or a fibre
    enrichment: float  # its DAB over that of its neighbourhood
    compactness: float  # the share of its darkness that a wider blur takes away
    contrast: float  # the share of its darkness that is above the palest spot nearby


MINIMA = Ratios(0.348, 0.752, 1.444, 0.078, 0.441)  # fitted by benchmarks/readouts_cells.py


def detect_cells(stains: Stains, wanted: Mask, min_dab: float, min_contrast: float) -> Mask:
    """Mark the centre of each brown, solid, cell-sized body that stands out."""
    centres, ratios = find_candidates(stains, wanted, min_dab, min_contrast)
    centres[np.nonzero(centres)] = (ratios >= MINIMA).all(axis=1)
    return centres


def find_candidates(
    stains: Stains, wanted: Mask, min_dab: float, min_contrast: float
) -> tuple[Mask, Floats]:
    """Return the centres of brown bodies, and a row of `Ratios` for each."""
    dab = stains.warm(_CELL)
    is_brown = dab >= min_dab * PER_DENSITY
    if not is_brown.any():
        return is_brown, np.empty((0, len(MINIMA)), np.float32)
    darkness = _with_rings_filled(stains.darkness)
    # In darkness alone, a blue nucleus that overlaps a cell would be a second peak.
    bodies = _with_rings_filled(np.minimum(stains.darkness, stains.dab))
    # The root keeps a very dark cell from swallowing a paler neighbour.
    roots = np.asarray(cv2.LUT(bodies, _ROOTS), np.uint8)
    small, medium, large = (blur(roots, sigma) for sigma in (1.8, 2.9, 4.6))
    # At the finer scale a large cell peaks all around its rim; at the coarser, touching ones merge.
    fine, coarse = small - medium, medium - large
    blobs = np.maximum(fine, np.minimum(0.7 * coarse, 1.6 * fine)) * wanted
    centres = peaks(blobs, is_brown & (blobs > _MIN_PEAK * small), _SPACING)

    at = np.nonzero(centres)
    excess = blur(stains.dab, _FINE)[at] - blur(_opened(stains.dab, 13), 2)[at]
    darkest = local_max(blur(stains.darkness, _FINE).astype(np.uint8), _NEIGHBOURHOOD // 2)[at]
    reference = np.maximum(darkest, _CELL_PER_NUCLEUS * PER_DENSITY * stains.profile.nuclei)
    around = cv2.blur(stains.dab, (_NEIGHBOURHOOD, _NEIGHBOURHOOD))[at] + 0.5
    smooth = blur(darkness, _CELL)
    palest = blur(np.asarray(cv2.erode(smooth.astype(np.uint8), square(17))), 4)[at]
    strength = np.where(dab[at] >= _CLEAN_BACKGROUND * around, 1, excess / reference)
    ratios = [
        strength * (excess >= min_contrast * PER_DENSITY),
        blur(_opened(darkness, 5), _FINE)[at] / smooth[at],
        dab[at] / around,
        1 - blur(darkness, 4)[at] / smooth[at],
        1 - palest / smooth[at],
    ]
    return centres, np.column_stack(ratios)


def _opened(plane: Pixels, diameter: int) -> Pixels:
    return np.asarray(cv2.morphologyEx(plane, cv2.MORPH_OPEN, disc(diameter)), np.uint8)


def _with_rings_filled(darkness: Pixels) -> Pixels:
    """Fill the pale nucleus inside a stained membrane, but not the gaps between granules."""
    filled = local_max(darkness, 3)
    for _ in range(6):
        filled = np.maximum(cv2.erode(filled, disc(3)), darkness)
    hollows = cv2.morphologyEx(cv2.subtract(filled, darkness), cv2.MORPH_OPEN, square(3))
    return np.asarray(cv2.add(darkness, hollows))
