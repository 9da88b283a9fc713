"""Stained lymphocytes as points, in a block at 1 µm/px."""

import cv2
import numpy as np

from steadyslide.core.geometry import Mask, Pixels
from steadyslide.core.morphology import disc, local_max, peaks, square
from steadyslide.readouts.stains import PER_DENSITY, Stains, blur

_SPACING = 3
_CORE, _CELL = 1.7, 2.2  # sigmas: one that still parts touching cells, one that spans a cell
_NEIGHBOURHOOD = 41
_MIN_PEAK = 0.03
_MIN_SOLIDITY = 0.78
_MIN_RELATIVE_CONTRAST = 0.45
_MIN_SHARE_OF_STRONGEST = 0.4
_MIN_OVER_BACKGROUND = 2.75
_STRONG_DAB, _STRONG_CONTRAST = 0.45 * PER_DENSITY, 0.2 * PER_DENSITY
_ROOTS = np.round(np.sqrt(255 * np.arange(256))).astype(np.uint8)


def detect_cells(stains: Stains, min_dab: float, min_contrast: float) -> Mask:
    """Mark the centre of each brown, solid, cell-sized body that stands out from its background."""
    dab = stains.brown(_CELL)
    is_brown = dab >= min_dab * PER_DENSITY
    if not is_brown.any():
        return is_brown
    darkness = _with_rings_filled(stains.darkness)
    # The root keeps a very dark cell from swallowing a paler neighbour.
    roots = np.asarray(cv2.LUT(darkness, _ROOTS), np.uint8)
    core = blur(roots, _CORE)
    blobs = core - blur(roots, 1.6 * _CORE)
    centres = peaks(blobs, is_brown & (blobs > _MIN_PEAK * core), _SPACING)

    at = np.nonzero(centres)
    smooth = blur(darkness, _CELL)
    whole = smooth[at]
    # Granules and fibres are too thin to survive an opening.
    solid = blur(np.asarray(cv2.morphologyEx(darkness, cv2.MORPH_OPEN, disc(5))), 1.5)[at]
    ground = blur(np.asarray(cv2.erode(smooth.astype(np.uint8), square(17))), 4)[at]
    strongest = local_max(dab.astype(np.uint8), _NEIGHBOURHOOD // 2)[at]
    background = cv2.blur(stains.dab, (_NEIGHBOURHOOD, _NEIGHBOURHOOD))[at]
    is_strong = (dab[at] >= _STRONG_DAB) & (solid - ground >= _STRONG_CONTRAST)
    centres[at] = (
        (solid - ground >= min_contrast * PER_DENSITY)
        & (solid >= _MIN_SOLIDITY * whole)
        & (whole - ground >= _MIN_RELATIVE_CONTRAST * whole)
        & (dab[at] >= _MIN_SHARE_OF_STRONGEST * strongest)
        # Where the ground is brown too, a faint body is more often debris than a cell.
        & (is_strong | (dab[at] >= _MIN_OVER_BACKGROUND * background))
    )
    return centres


def _with_rings_filled(darkness: Pixels) -> Pixels:
    """Fill the pale nucleus inside a stained membrane, but not the gaps between granules."""
    filled = local_max(darkness, 3)
    for _ in range(6):
        filled = np.maximum(cv2.erode(filled, disc(3)), darkness)
    hollows = cv2.morphologyEx(cv2.subtract(filled, darkness), cv2.MORPH_OPEN, square(3))
    return np.asarray(cv2.add(darkness, hollows))
