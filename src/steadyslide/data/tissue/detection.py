"""Tissue on an overview: what is darker than the glass around it, and what that encloses."""

import cv2
import numpy as np

from steadyslide.core.geometry import Mask, Pixels
from steadyslide.core.morphology import brightest, components, darkest, dilate, erode, local_max
from steadyslide.data.tissue.artefacts import find_grey_lines, without_ink
from steadyslide.data.tissue.glass import Glass, find_glass

OVERVIEW_MPP = 8.0
# Grey levels below the glass, in any channel.
MIN_DARKENING = 5
NOISE_MULTIPLE = 3
# Blur beside an edge stays below its darkening divided by this.
HALO_DIVISOR = 8
# JPEG ringing: how far it reaches, in pixels, and its height as a part of the edge's.
RINGING_RADIUS = 3
JPEG_BLOCK = 8
RINGING_DIVISOR = 3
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
        stained = _stained(overview, brightest(darkening), glass)
    mask = _with_enclosed(without_ink(stained, overview), mpp)
    has_colour = (brightest(overview) != darkest(overview)).any()
    if glass and has_colour:
        mask &= ~find_grey_lines(mask, darkening, mpp)
    found = components(mask)
    is_large = found.area >= min(MIN_PIECE_AREA / mpp**2, mask.size / 20)
    return found.where(is_large), glass.rgb if glass else None


def _stained(overview: Pixels, depth: Pixels, glass: Glass) -> Mask:
    stained = (depth >= max(MIN_DARKENING, NOISE_MULTIPLE * glass.noise)) & ~glass.mask
    # A lossy level rings beside every edge, about as far above the glass as below it.
    overshoot = brightest(np.asarray(cv2.subtract(overview, glass.shading), np.uint8))
    is_ringing = depth // 2 < local_max(overshoot, RINGING_RADIUS)
    is_ringing &= depth < local_max(depth, JPEG_BLOCK) // RINGING_DIVISOR
    return stained & ~is_ringing & (depth >= local_max(depth, 2) // HALO_DIVISOR)


def _with_enclosed(stained: Mask, mpp: float) -> Mask:
    """Bridge narrow gaps and fill small holes, leaving the outer edge where it is."""
    radius = max(round(BRIDGE_MICRONS / mpp), 1)
    # The margin keeps the strip of glass between tissue and the image's border from being bridged.
    bridged = dilate(np.pad(stained, radius, "edge"), radius)
    holes = components(~bridged, 4)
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
    return erode(filled, radius)[radius:-radius, radius:-radius]
