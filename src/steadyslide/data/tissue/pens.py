"""Which pens were used. Ink lies on the coverslip, out of focus, so it has no texture."""

from typing import NamedTuple

import numpy as np

from steadyslide.core.geometry import Floats, Mask, Pixels
from steadyslide.core.morphology import components, dilate, erode, opened
from steadyslide.data.tissue.appearance import Appearance, angles, density, is_grey, nearest_angle

# Under 0.1% of real tissue is as smooth as ink.
MAX_INK_TEXTURE = 2.0
MIN_TISSUE_TEXTURE = 3.5
MAX_CORE_BRIGHTNESS = 195
# In pixels of the overview.
CORE_RADIUS = 2
FRINGE = 7
# In µm and µm².
MIN_CORE_AREA = 15_000
MIN_STROKE_LENGTH = 1000
STREAK_GAP = 100
# Degrees between two colours, as directions in optical density.
SAME_PEN = 15
SAME_STAIN = 7
MAX_PENS = 4


class Pen(NamedTuple):
    colour: Floats  # a unit vector of optical density
    cores: Mask  # where it is dense and smooth
    is_like_tissue: bool


def find_pens(look: Appearance, stained: Mask, mpp: float) -> list[Pen]:
    cores = stained & look.smoother_than(MAX_INK_TEXTURE) & (look.low <= MAX_CORE_BRIGHTNESS)
    cores = opened(cores, CORE_RADIUS)
    if np.count_nonzero(cores) < MIN_CORE_AREA / mpp**2:
        return []
    tissue = erode(stained & ~look.smoother_than(MIN_TISSUE_TEXTURE), 3) & ~dilate(cores, FRINGE)
    stains = look.sample(tissue)
    marker = cores.copy()
    marker[cores] = _is_marker_colour(look.balanced[cores])
    # The gap parts ink from smooth tissue that it touches.
    found = components(marker | cores & ~dilate(marker, 1))
    colours = density(found.mean(look.balanced).round().astype(np.uint8))
    is_large = found.area >= MIN_CORE_AREA / mpp**2
    is_large[0] = False
    is_like_tissue = is_large.copy()
    is_like_tissue[is_large] = [
        nearest_angle(stains, colour) <= SAME_STAIN for colour in colours[is_large]
    ]
    is_on_glass = found.mean(dilate(tissue, 3 * FRINGE)) < 0.5
    # Pooled blood and the collagen of a trichrome have a marker's colours too.
    is_ink = is_on_glass | ~is_like_tissue | is_grey(colours.max(axis=1), colours.min(axis=1))
    is_ink &= is_large & (found.mean(marker) > 0)
    # A colour that stains can give is ink only as a stroke on glass, unlike this slide's tissue.
    is_odd = is_large & is_on_glass & ~is_like_tissue & ~_is_brown(colours)
    is_odd &= found.area < 4 * np.count_nonzero(tissue)  # or else the whole scan is blurred
    if is_odd.any():
        is_ink |= is_odd & (found.mean(_strokes(cores, mpp)) > 0)

    pens: list[Pen] = []
    while is_ink.any() and len(pens) < MAX_PENS:
        largest = np.argmax(found.area * is_ink)
        colour = colours[largest] / np.linalg.norm(colours[largest])
        is_alike = is_ink & (angles(colours, colour) < SAME_PEN)
        pens.append(Pen(colour, found.where(is_alike), is_like_tissue[largest]))
        is_ink &= ~is_alike
    return pens


def _strokes(cores: Mask, mpp: float) -> Mask:
    groups = components(dilate(cores, round(STREAK_GAP / mpp)))
    length = np.hypot(groups.width, groups.height)
    return groups.where((length >= MIN_STROKE_LENGTH / mpp) & (groups.area <= length**2 / 3))


def _is_marker_colour(rgb: Pixels) -> Mask:
    """Green, bright blue, bright red and black: haematoxylin, eosin and DAB give none of them."""
    red, green, blue = rgb.astype(np.int16).T
    is_marker = (green - red > 25) & (green - blue > -10) | (green - red > 45)
    is_marker |= (blue - red > 110) & (blue - green > 20) & (green - red > -25)
    is_marker |= (red - green > 150) & (blue - green < 45)
    is_marker |= (green < 70) & (abs(red - green) < 7) & (abs(blue - green) < 14)
    return np.asarray(is_marker)


def _is_brown(densities: Floats) -> Mask:
    """Dense DAB can be as smooth as ink, and runs along the glass as a stroke does."""
    red, green, blue = densities.T
    return np.asarray((green > 1.05 * red) & (green < 2.5 * red) & (blue > 0.95 * green))
