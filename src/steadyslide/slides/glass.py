"""The colour of a slide's glass, and how it shades across the slide."""

from typing import NamedTuple

import cv2
import numpy as np

from steadyslide.geometry import Mask, Pixels
from steadyslide.slides.morphology import brightest, darkest, grown, local_range, pieces

# Grey levels, and pixels of the overview.
MAX_ROUGHNESS = 4
MIN_BRIGHTNESS = 130
MAX_CHROMA = 40
MAX_PURPLE = 8
MAX_TINT = 5
MAX_GRAIN = 1.0
MIN_PATCH_AREA = 40
MIN_GRAINY_AREA = 4000
SHADING_CELL = 8


class Glass(NamedTuple):
    rgb: tuple[float, float, float]
    mask: Mask
    # What each pixel would show with nothing on the glass.
    shading: Pixels
    noise: float


def find_glass(overview: Pixels) -> Glass | None:
    """Glass is light, flat and of one hue, however shaded. Tissue is coloured or has texture."""
    smooth = np.asarray(cv2.blur(overview, (3, 3)), np.uint8)
    grain = brightest(np.asarray(cv2.absdiff(overview, smooth), np.uint8))
    candidates = _flat_patches(smooth, grain, _could_be_glass(overview))
    # Pure white is where the scanner didn't go, unless that is all the glass there is.
    scanned = candidates & ~grown(darkest(overview) == 255, 1)
    is_white = np.count_nonzero(scanned) <= 0.02 * np.count_nonzero(candidates)
    candidates = candidates if is_white else scanned
    if not candidates.any():
        return None

    colours = _sample(overview, candidates)
    lightness = colours.sum(axis=1, dtype=np.int32)
    red, green, blue = np.median(colours[lightness >= np.quantile(lightness, 0.9) - 24], axis=0)
    rgb = (float(red), float(green), float(blue))
    mask = candidates & _has_hue(smooth, rgb)
    if not mask.any():
        return None
    return Glass(rgb, mask, _shading(overview, mask), float(_sample(grain, mask).mean()))


def _flat_patches(smooth: Pixels, grain: Pixels, allowed: Mask) -> Mask:
    """Only a wide patch may be grainy, as from a noisy camera; a small one is pale tissue."""
    patches = pieces(allowed & (brightest(local_range(smooth, 1)) <= MAX_ROUGHNESS), 4)
    is_smooth = patches.sum(grain) <= MAX_GRAIN * patches.area
    is_large = patches.area >= min(MIN_PATCH_AREA, allowed.size / 2)
    is_wide = patches.area >= min(MIN_GRAINY_AREA, allowed.size * 0.9)
    return patches.where(is_smooth & is_large | is_wide)


def _could_be_glass(overview: Pixels) -> Mask:
    """A lamp can tint glass yellow or blue; haematoxylin and eosin both take away green."""
    low, high = darkest(overview), brightest(overview)
    purple = np.minimum(overview[..., 0], overview[..., 2]) - low
    return (low >= MIN_BRIGHTNESS) & (high - low <= MAX_CHROMA) & (purple <= MAX_PURPLE)


def _has_hue(image: Pixels, rgb: tuple[float, float, float]) -> Mask:
    """Shade dims the three channels nearly alike."""
    red, green, blue = (np.int16(rgb[channel]) - image[..., channel] for channel in range(3))
    least, most = np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)
    return np.asarray(most - least <= MAX_TINT + least.clip(0) // 8)


def _sample(image: Pixels, mask: Mask) -> Pixels:
    stride = int(np.sqrt(np.count_nonzero(mask) / 50_000)) + 1
    return image[::stride, ::stride][mask[::stride, ::stride]]


def _shading(overview: Pixels, mask: Mask) -> Pixels:
    """Average the glass in small cells, and carry it under the tissue from ever larger ones."""
    height, width = mask.shape
    weighted = np.dstack([overview, np.full_like(mask, 255, np.uint8)]) * mask[..., None]
    size = (width // SHADING_CELL + 1, height // SHADING_CELL + 1)
    cells = np.dstack(
        [
            cv2.resize(
                weighted[..., channel].astype(np.float32), size, interpolation=cv2.INTER_AREA
            )
            for channel in range(4)
        ]
    )
    total = cells.copy()
    while max(cells.shape[:2]) > 1:
        half = ((cells.shape[1] + 1) // 2, (cells.shape[0] + 1) // 2)
        cells = cv2.resize(cells, half, interpolation=cv2.INTER_AREA) / 16
        total += cv2.resize(cells, size)
    colours = np.rint(255 * total[..., :3] / total[..., 3:]).astype(np.uint8)
    return np.asarray(cv2.resize(colours, (width, height)), np.uint8)
