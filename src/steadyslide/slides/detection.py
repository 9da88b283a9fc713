"""Tissue on an overview: what is darker than the glass around it, and what that encloses."""

import cv2
import numpy as np

from steadyslide.geometry import Mask, Pixels
from steadyslide.slides.artefacts import find_grey_lines, find_ink
from steadyslide.slides.glass import find_glass
from steadyslide.slides.morphology import brightest, darkest, grown, local_max, pieces, shrunk

OVERVIEW_MPP = 8.0
# Grey levels below the glass, in any channel.
MIN_DARKENING = 5
NOISE_MULTIPLE = 4
# Blur and JPEG ringing beside an edge stay below its darkening divided by this.
HALO_DIVISOR = 8
BRIDGE_MICRONS = 16
# In µm². Fat cells and the lumens of glands lie below the first, dust below the second.
MAX_HOLE_AREA = 100_000
MIN_PIECE_AREA = 2_000


def detect_tissue(overview: Pixels, mpp: float) -> tuple[Mask, tuple[float, float, float] | None]:
    """Return the tissue, and the colour of the glass if any shows."""
    glass = find_glass(overview)
    if glass is None:
        darkening = 255 - overview
        stained = brightest(darkening) >= MIN_DARKENING
    else:
        darkening = np.asarray(cv2.subtract(glass.shading, overview), np.uint8)
        depth = brightest(darkening)
        stained = depth >= max(MIN_DARKENING, NOISE_MULTIPLE * glass.noise)
        stained &= (depth >= local_max(depth, 2) // HALO_DIVISOR) & ~glass.mask
    clear = ~find_ink(overview)
    mask = _with_enclosed(stained & clear, mpp) & clear
    has_colour = (brightest(overview) != darkest(overview)).any()
    if glass and has_colour:
        mask &= ~find_grey_lines(mask, darkening, mpp)
    found = pieces(mask)
    is_large = found.area >= min(MIN_PIECE_AREA / mpp**2, mask.size / 20)
    return found.where(is_large), glass.rgb if glass else None


def _with_enclosed(stained: Mask, mpp: float) -> Mask:
    """Bridge narrow gaps and fill small holes, leaving the outer edge where it is."""
    radius = max(round(BRIDGE_MICRONS / mpp), 1)
    # The margin keeps the strip of glass between tissue and the image's border from being bridged.
    bridged = grown(np.pad(stained, radius, "edge"), radius)
    holes = pieces(~bridged, 4)
    height, width = bridged.shape
    borders = sum(
        touches.astype(int)
        for touches in (
            holes.left == 0,
            holes.top == 0,
            holes.left + holes.width == width,
            holes.top + holes.height == height,
        )
    )
    # A hole that one border cuts is a lumen; glass around the tissue reaches two or more.
    filled = bridged | holes.where((holes.area <= MAX_HOLE_AREA / mpp**2) & (borders <= 1))
    return shrunk(filled, radius)[radius:-radius, radius:-radius]
