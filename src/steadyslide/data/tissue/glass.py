"""The colour of a slide's glass, and how it shades across the slide."""

from typing import NamedTuple

import cv2
import numpy as np

from steadyslide.core.geometry import Mask, Pixels
from steadyslide.core.morphology import brightest, components, darkest, dilate, local_range

# Grey levels, and pixels of the overview.
MAX_ROUGHNESS = 4
MIN_BRIGHTNESS = 130
MAX_CHROMA = 40
MAX_PURPLE = 8
MAX_TINT = 5
MAX_GRAIN = 1.5
MIN_PATCH_AREA = 40
MIN_WIDE_AREA = 4000
MAX_CORNER_SHARE = 0.3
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
    scanned = candidates & ~_unscanned(overview)
    candidates = scanned if scanned.sum() > 0.02 * candidates.sum() else candidates
    if not candidates.any():
        return None

    colours = _sample(overview, candidates)
    lightness = colours.sum(axis=1, dtype=np.int32)
    red, green, blue = np.median(colours[lightness >= np.quantile(lightness, 0.9) - 24], axis=0)
    rgb = (float(red), float(green), float(blue))
    mask = candidates & _has_hue(smooth, rgb)
    # A faint line, such as the wall of a fat cell, passes for flat once smoothed.
    plain = mask & (grain <= MAX_ROUGHNESS)
    if not plain.any():
        return None
    return Glass(rgb, plain, _shading(overview, plain), float(_sample(grain, mask).mean()))


def _flat_patches(smooth: Pixels, grain: Pixels, allowed: Mask) -> Mask:
    """A grainy patch is pale tissue, unless wide patches show that the camera is that noisy."""
    patches = components(allowed & (brightest(local_range(smooth, 1)) <= MAX_ROUGHNESS), 4)
    grains = patches.sum(grain) / np.maximum(patches.area, 1)
    is_wide = (patches.area >= min(MIN_WIDE_AREA, allowed.size * 0.9)) & (grains > 0.1)
    camera = min(grains[1:][is_wide[1:]], default=0)
    is_large = patches.area >= min(MIN_PATCH_AREA, allowed.size / 2)
    return patches.where(is_large & (grains <= max(MAX_GRAIN, 1.5 * camera)))


def _unscanned(overview: Pixels) -> Mask:
    """Pure white with straight edges is padding; with ragged ones it is overexposed glass."""
    white = dilate(darkest(overview) == 255, 2)
    steps = white[:, 1:] ^ white[:, :-1]
    corners = np.count_nonzero(steps[1:] ^ steps[:-1])
    edges = np.count_nonzero(steps) + np.count_nonzero(white[1:] ^ white[:-1])
    return white & (corners < MAX_CORNER_SHARE * edges)


def _could_be_glass(overview: Pixels) -> Mask:
    """A lamp can tint glass yellow or blue; haematoxylin and eosin both take away green."""
    low, high = darkest(overview), brightest(overview)
    purple = np.minimum(overview[..., 0], overview[..., 2]) - low
    return (low >= MIN_BRIGHTNESS) & (high - low <= MAX_CHROMA) & (purple <= MAX_PURPLE)


def _has_hue(image: Pixels, rgb: tuple[float, float, float]) -> Mask:
    """Shade dims the three channels nearly alike."""
    red, green, blue = (np.int16(rgb[channel]) - image[..., channel] for channel in range(3))
    least, most = np.minimum(np.minimum(red, green), blue), np.maximum(np.maximum(red, green), blue)
    return np.asarray(most - least <= MAX_TINT + least.clip(0) // 16)


def _sample(image: Pixels, mask: Mask) -> Pixels:
    stride = int(np.sqrt(np.count_nonzero(mask) / 50_000)) + 1
    return image[::stride, ::stride][mask[::stride, ::stride]]


def _shading(overview: Pixels, mask: Mask) -> Pixels:
    """Average the glass in small cells, and carry it under the tissue from ever larger ones."""
    height, width = mask.shape
    planes = [*(overview[..., channel] * mask for channel in range(3)), mask]
    size = (width // SHADING_CELL + 1, height // SHADING_CELL + 1)
    cells = np.dstack(
        [cv2.resize(each.astype(np.float32), size, interpolation=cv2.INTER_AREA) for each in planes]
    )
    total = cells.astype(np.float32)
    while max(cells.shape[:2]) > 1:
        half = ((cells.shape[1] + 1) // 2, (cells.shape[0] + 1) // 2)
        cells = cv2.resize(cells, half, interpolation=cv2.INTER_AREA) / 16  # nearer glass wins
        total += cv2.resize(cells, size)
    colours = np.rint(total[..., :3] / total[..., 3:]).astype(np.uint8)
    return np.asarray(cv2.resize(colours, (width, height)), np.uint8)
