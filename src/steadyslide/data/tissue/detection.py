"""Tissue on an overview: what is darker than the glass around it, and what that encloses."""

from typing import NamedTuple

import cv2
import numpy as np

from steadyslide.core.geometry import Mask, Pixels
from steadyslide.core.morphology import (
    brightest,
    components,
    darkest,
    dilate,
    erode,
    local_max,
    opened,
)
from steadyslide.data.tissue.appearance import Appearance, is_grey
from steadyslide.data.tissue.glass import Glass, find_glass
from steadyslide.data.tissue.ink import find_ink

OVERVIEW_MPP = 8.0
# Grey levels below the glass, in any channel.
MIN_DARKENING = 5
MAX_SHADOW_DARKENING = 12
MAX_DUST_DARKENING = 30
NOISE_MULTIPLE = 3
MAX_SHADOW_TEXTURE = 0.5
MAX_PADDING_BRIGHTNESS = 3
# Blur beside an edge stays below its darkening divided by this.
HALO_DIVISOR = 8
# JPEG ringing: how far it reaches, in pixels, and its height as a part of the edge's.
RINGING_RADIUS = 3
JPEG_BLOCK = 8
RINGING_DIVISOR = 3
# The wall of a fat cell is longer than a run of noise, and some grey levels deeper on average.
MIN_WALL_PIXELS = 8
MIN_WALL_EXCESS = 0.3
# In µm.
BRIDGE = 16
MIN_FAT_WIDTH = 130
MAX_LINE_WIDTH = 200
MIN_LINE_LENGTH = 600
# In µm².
MAX_HOLE_AREA = 100_000  # fat cells and the lumens of glands are smaller
MIN_PIECE_AREA = 2_000
MIN_FAT_AREA = 100_000


class Detection(NamedTuple):
    mask: Mask
    glass_rgb: tuple[float, float, float] | None
    artefacts: Mask
    ink: Mask


def detect_tissue(overview: Pixels, mpp: float, reduction: float = 1) -> Detection:
    """`reduction` is the side of the overview's pixel in scanned ones."""
    glass = find_glass(overview, reduction)
    look, high = Appearance.of(overview, glass), brightest(overview)
    stained = _stained(overview, look, glass) if glass else look.low <= 255 - MIN_DARKENING
    stained &= ~dilate(erode(high <= MAX_PADDING_BRIGHTNESS, 2), 3)
    ink = find_ink(look, stained, mpp)
    mask = _with_enclosed(stained & ~ink, mpp)
    everything = mask | stained
    if glass:
        has_colour = (high != darkest(overview)).any()
        lines, dust = _grey_marks(look, mask & ~ink & has_colour, mpp)
        mask &= ~(lines | dust)
        fat = _fat(look, mask, ink | lines, mpp)
        everything |= fat
        mask |= fat & ~lines
    mask &= ~ink
    found = components(mask)
    mask = found.where(found.area >= min(MIN_PIECE_AREA / mpp**2, mask.size / 20))
    return Detection(mask, glass.rgb if glass else None, everything & ~mask, ink)


def _stained(overview: Pixels, look: Appearance, glass: Glass) -> Mask:
    depth = brightest(np.asarray(cv2.subtract(glass.shading, overview), np.uint8))
    stained = (depth >= max(MIN_DARKENING, int(NOISE_MULTIPLE * glass.noise))) & ~glass.mask
    stained &= (depth >= MAX_SHADOW_DARKENING) | ~erode(look.smoother_than(MAX_SHADOW_TEXTURE), 3)
    stained &= depth >= local_max(depth, 2) // HALO_DIVISOR
    # A lossy level rings beside every edge, about as far above the glass as below it.
    overshoot = brightest(np.asarray(cv2.subtract(overview, glass.shading), np.uint8))
    is_weak = depth < local_max(depth, JPEG_BLOCK) // RINGING_DIVISOR
    stained &= ~(is_weak & (depth // 2 < local_max(overshoot, RINGING_RADIUS)))
    # Lone specks beside tissue are debris; a wall or an edge has more neighbours.
    is_lone = cv2.boxFilter(stained.view(np.uint8), -1, (5, 5), normalize=False) < 5
    return np.asarray(stained & ~(is_weak & is_lone))


def _fat(look: Appearance, tissue: Mask, marks: Mask, mpp: float) -> Mask:
    """Return wide meshes of walls that are too faint to count as stained."""
    radius = max(round(MIN_FAT_WIDTH / mpp / 2), 2)
    solid = opened(tissue, radius)
    ridges = cv2.subtract(cv2.medianBlur(look.grey, 5), look.grey)
    floor = max(round(2 * look.noise), 1)
    lines = components((ridges >= floor) & ~solid & ~marks)
    is_wall = (lines.area >= MIN_WALL_PIXELS) & (lines.mean(ridges) >= floor + MIN_WALL_EXCESS)
    mesh = _with_enclosed(lines.where(is_wall) | tissue, mpp)
    wide = components(opened(mesh & ~solid, radius))
    return dilate(wide.where(wide.area >= MIN_FAT_AREA / mpp**2), radius) & mesh


def _with_enclosed(stained: Mask, mpp: float) -> Mask:
    """Bridge narrow gaps and fill small holes, leaving the outer edge where it is."""
    radius = max(round(BRIDGE / mpp), 1)
    # The margin keeps the strip of glass between tissue and the image's border from being bridged.
    bridged = dilate(np.pad(stained, radius, "edge"), radius)
    holes = components(~bridged, 4)
    # A hole that one border cuts is a lumen; glass around the tissue reaches two or more.
    is_lumen = (holes.area <= MAX_HOLE_AREA / mpp**2) & (holes.borders <= 1)
    is_chip = holes.area <= min(MIN_PIECE_AREA / mpp**2, bridged.size / 8)
    filled = erode(bridged | holes.where(is_lumen | is_chip), radius)
    # A bridge as thin as a thread leads to dust.
    return stained | opened(filled, 1)[radius:-radius, radius:-radius]


def _grey_marks(look: Appearance, mask: Mask, mpp: float) -> tuple[Mask, Mask]:
    """Return the thin, colourless parts: long edges of coverslips and bubbles, and faint dust."""
    radius = round(MAX_LINE_WIDTH / mpp / 2)
    marks = components(mask & ~dilate(erode(mask, radius), radius + 1))
    low, high = marks.mean(look.low), marks.mean(brightest(look.balanced))
    is_long = np.hypot(marks.width, marks.height) >= MIN_LINE_LENGTH / mpp
    is_faint = low >= 255 - MAX_DUST_DARKENING
    is_colourless = is_grey(*(-np.log((each + 1) / 256) for each in (low, high)))
    return marks.where(is_colourless & is_long), marks.where(is_colourless & is_faint)
