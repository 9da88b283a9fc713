"""Stained lymphocytes as points, in a block at 1 µm/px."""

from collections.abc import Callable

import cv2
import numpy as np

from steadyslide.core.geometry import Box, Grid, Mask, Pixels
from steadyslide.core.morphology import disc, peaks, square
from steadyslide.inference.segment import Segmentation
from steadyslide.models.card import ModelCard
from steadyslide.readouts.chromogen import PER_DENSITY, Stains
from steadyslide.readouts.filters import blur
from steadyslide.settings.readouts import CellSettings

CellFinder = Callable[[Grid, Box], Mask]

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


def detect_cells(stains: Stains, settings: CellSettings) -> Mask:
    """Mark the centre of each brown, solid, cell-sized body that stands out from its ground."""
    dab = stains.brown(_CELL)
    is_brown = dab >= settings.min_dab * PER_DENSITY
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
    strongest = cv2.dilate(dab.astype(np.uint8), square(_NEIGHBOURHOOD))[at]
    background = cv2.blur(stains.dab, (_NEIGHBOURHOOD, _NEIGHBOURHOOD))[at]
    is_strong = (dab[at] >= _STRONG_DAB) & (solid - ground >= _STRONG_CONTRAST)
    centres[at] = (
        (solid - ground >= settings.min_contrast * PER_DENSITY)
        & (solid >= _MIN_SOLIDITY * whole)
        & (whole - ground >= _MIN_RELATIVE_CONTRAST * whole)
        & (dab[at] >= _MIN_SHARE_OF_STRONGEST * strongest)
        # Where the ground is brown too, a faint body is more often debris than a cell.
        & (is_strong | (dab[at] >= _MIN_OVER_BACKGROUND * background))
    )
    return centres


def cell_finder(found: Segmentation, card: ModelCard) -> CellFinder:
    """Take a model's points, or else the peaks of its map."""

    def from_probability(grid: Grid, box: Box) -> Mask:
        probability = found.probability.window(grid, box)
        return peaks(blur(probability, _CORE), probability >= 255 * card.threshold, _SPACING)

    return found.point_window if card.task == "points" else from_probability


def _with_rings_filled(darkness: Pixels) -> Pixels:
    """Fill the pale nucleus inside a stained membrane, but not the gaps between granules."""
    filled = cv2.dilate(darkness, square(7))
    for _ in range(6):
        filled = cv2.max(cv2.erode(filled, disc(3)), darkness)
    hollows = cv2.morphologyEx(cv2.subtract(filled, darkness), cv2.MORPH_OPEN, square(3))
    return np.asarray(cv2.add(darkness, hollows))
