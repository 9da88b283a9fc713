"""Which compartment each pixel of a block at 1 µm/px belongs to."""

from enum import IntEnum

import cv2
import numpy as np

from steadyslide.core.geometry import Mask, Microns, Pixels
from steadyslide.core.morphology import dilate, erode
from steadyslide.readouts.stains import PER_DENSITY

_EDGE_UM = 12  # how far the tissue mask, made on an overview, may miss the true edge
_GLASS = 0.03 * PER_DENSITY
_CLEFT_UM = 6  # narrower gaps, between fibres and cells, are tissue
_LUMEN_UM = 16
_RIM_UM = 12


class Compartment(IntEnum):
    EXCLUDED = 0  # also unreadable, or outside the slide
    GLASS = 1
    EPITHELIUM = 2
    BAND = 3
    STROMA = 4


def find_glass(off_tissue: Mask, darkness: Pixels, epithelium: Mask) -> Mask:
    """Move the coarse mask's edge to where the pixels show it, and open the lumens it filled."""
    clear = cv2.medianBlur(darkness, 3) < _GLASS
    near_edge = dilate(off_tissue, _EDGE_UM) & dilate(~off_tissue, _EDGE_UM)
    lumens = _wide(clear, _LUMEN_UM) & ~epithelium
    return np.where(near_edge, _wide(clear, _CLEFT_UM), off_tissue | lumens)


def within_band(epithelium: Mask, width: Microns) -> Mask:
    if not (width and epithelium.any()):
        return epithelium
    distance = cv2.distanceTransform((~epithelium).view(np.uint8), cv2.DIST_L2, 0)
    return np.asarray(distance <= width)


def assign(epithelium: Mask, band: Mask, glass: Mask, excluded: Mask) -> Pixels:
    codes = np.full(glass.shape, Compartment.STROMA, np.uint8)
    codes[band] = Compartment.BAND
    # Tissue between glass and an outline that stops just short of it is not stroma.
    narrow = ~_wide(~(epithelium | glass), _RIM_UM)
    codes[narrow & dilate(epithelium, _RIM_UM) & dilate(glass, _RIM_UM)] = Compartment.GLASS
    codes[epithelium] = Compartment.EPITHELIUM
    codes[glass] = Compartment.GLASS
    codes[excluded] = Compartment.EXCLUDED
    return codes


def _wide(mask: Mask, width: int) -> Mask:
    return dilate(erode(mask, width // 2), width // 2)
