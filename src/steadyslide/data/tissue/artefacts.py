"""What darkens a slide without being tissue: ink, and the edges of coverslips and bubbles."""

import numpy as np

from steadyslide.core.geometry import Mask, Pixels
from steadyslide.core.morphology import brightest, components, darkest, dilate, erode, local_range

# In pixels of the overview.
INK_CORE_RADIUS = 2
INK_FRINGE = 7
# The mean range of grey levels among 3 × 3 pixels; stained tissue is rougher.
MAX_INK_ROUGHNESS = 24

MAX_LINE_MICRONS = 200
MIN_LINE_MICRONS = 600
# The spread between channels, as a share of the darkening; stains give 0.3 and more.
MAX_LINE_TINT = 0.2


def without_ink(stained: Mask, overview: Pixels) -> Mask:
    """Remove ink and its blurred fringe, but not the tissue that runs up to it."""
    ink = _find_ink(overview)
    return stained & ~ink & dilate(stained & ~dilate(ink, INK_FRINGE), INK_FRINGE)


def _find_ink(overview: Pixels) -> Mask:
    """Return smooth strokes in a marker's colours, and black padding."""
    red, green, blue = (overview[..., channel].astype(np.int16) for channel in range(3))
    high = brightest(overview)
    inky = (green - red > 25) & (green - blue > -10) | (green - red > 45)
    inky |= (blue - red > 110) & (blue - green > 20) & (green - red > -25)
    inky |= (red - green > 150) & (abs(blue - green) < 30)
    inky |= (high < 70) & (high - darkest(overview) < 14)
    cores = erode(inky, INK_CORE_RADIUS)
    if not cores.any():
        return cores
    strokes = components(cores)
    roughness = strokes.sum(brightest(local_range(overview, 1)))
    smooth = strokes.where(roughness <= MAX_INK_ROUGHNESS * strokes.area)
    return dilate(smooth, 2 * INK_CORE_RADIUS) & inky


def find_grey_lines(mask: Mask, darkening: Pixels, mpp: float) -> Mask:
    """Return the long, thin, colourless parts of a mask."""
    radius = round(MAX_LINE_MICRONS / mpp / 2)
    lines = components(mask & ~dilate(erode(mask, radius), radius + 1))
    is_long = np.hypot(lines.width, lines.height) >= MIN_LINE_MICRONS / mpp
    depth = brightest(darkening)
    is_grey = lines.sum(depth - darkest(darkening)) < MAX_LINE_TINT * lines.sum(depth)
    return lines.where(is_long & is_grey)
