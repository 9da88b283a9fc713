"""The colour of a slide's glass, and how it shades across the slide."""

from typing import NamedTuple

import cv2
import numpy as np

from steadyslide.core.geometry import Mask, Pixels
from steadyslide.core.morphology import brightest, components, darkest, dilate, local_range

# Grey levels, and pixels of the overview.
MAX_ROUGHNESS = 4
MAX_GRAIN = 1.5
MAX_CAMERA_GRAIN = 10  # on level 0; averaging into the overview divides it
MAX_TINT = 5
MIN_PATCH_AREA = 40
MIN_TINTED_AREA = 200
MIN_WIDE_AREA = 800
MAX_CORNER_SHARE = 0.3
MAX_SAMPLES = 250_000
SHADING_CELL = 8
MAX_HUE_STEPS = 8
# A photograph's light falls off by this much between its middle and a corner.
VIGNETTING = 50


class Glass(NamedTuple):
    rgb: tuple[float, float, float]
    mask: Mask
    # What each pixel would show with nothing on the glass.
    shading: Pixels
    noise: float


def find_glass(overview: Pixels, reduction: float) -> Glass | None:
    """Glass is light, flat and of one hue, however shaded. Tissue is coloured or has texture."""
    smooth = np.asarray(cv2.blur(overview, (3, 3)), np.uint8)
    grain = brightest(np.asarray(cv2.absdiff(overview, smooth), np.uint8))
    is_wide = grain.size > MIN_WIDE_AREA
    slope = min(4 * VIGNETTING // max(grain.shape), MAX_ROUGHNESS)
    flat = brightest(local_range(smooth, 1)) <= MAX_ROUGHNESS + slope * is_wide
    # A faint line, such as the wall of a fat cell, passes for flat once smoothed.
    plain = flat & (grain <= MAX_ROUGHNESS)

    stride = min(int(np.sqrt(flat.size / MAX_SAMPLES)) + 1, SHADING_CELL // 2)
    at = np.s_[::stride, ::stride]
    sample = np.ascontiguousarray(smooth[at])
    unscanned, noisiest = _unscanned(overview)[at], MAX_CAMERA_GRAIN / reduction
    candidates = _candidates(sample, flat[at], grain[at], unscanned, stride**2, noisiest)
    if not candidates.any():
        return None
    colours = sample[candidates][:: candidates.sum() // 50_000 + 1]
    lightness = colours.sum(axis=1, dtype=np.int32)
    rgb = np.median(colours[lightness >= np.quantile(lightness, 0.9) - 24], axis=0)

    # A camera's cast drifts towards the corners, so the hue is followed from the lightest glass.
    shading = np.full((1, 1, 3), rgb, np.uint8)
    chosen = np.zeros_like(candidates)
    for _ in range(MAX_HUE_STEPS):
        alike = candidates & _has_hue(sample, _enlarged(shading, sample))
        if np.count_nonzero(alike) <= 1.002 * np.count_nonzero(chosen):
            break
        chosen, shading = alike, _shading(sample, alike, SHADING_CELL // stride)
    if not chosen.any():
        return None
    shading = _enlarged(shading, overview)
    near = dilate(_enlarged(candidates.view(np.uint8), overview).view(bool), stride - 1)
    mask = near & plain & _has_hue(smooth, shading)
    return Glass(tuple(rgb.tolist()), mask, shading, float(grain[at][chosen].mean()))


def _candidates(
    sample: Pixels, flat: Mask, grain: Pixels, unscanned: Mask, weight: int, noisiest: float
) -> Mask:
    """Return the patches that may be glass; each sample stands for `weight` pixels."""
    low, high = darkest(sample), brightest(sample)
    # Haematoxylin and eosin both take away green, which a lamp seldom does.
    purple = np.minimum(sample[..., 0], sample[..., 2]) - low
    is_clear = (low >= 130) & (high - low <= 40) & (purple <= 8)
    is_tinted = (high >= 160) & (low >= 0.62 * high) & (purple <= np.where(low >= 190, 30, 8))
    patches = components(flat & (is_clear | is_tinted), 4)
    area, whole = patches.area * weight, flat.size * weight

    # A grainy patch is pale tissue, unless wide patches show that the camera is that noisy.
    grains = patches.mean(grain)
    is_wide = (area >= min(MIN_WIDE_AREA, whole * 0.9)) & (grains > 0.1) & (grains <= noisiest)
    is_glass = grains <= max(MAX_GRAIN, 1.5 * min(grains[is_wide], default=0))
    is_glass &= area >= min(MIN_PATCH_AREA, whole / 2)
    # A strong tint is the lamp's only if it is wide, and nothing on the slide is lighter.
    grey = cv2.cvtColor(sample, cv2.COLOR_RGB2GRAY)
    lightest = np.quantile(grey * ~unscanned, 0.98)
    is_lamp = (area >= MIN_TINTED_AREA) & (patches.mean(grey) >= 0.85 * lightest)
    found = patches.where(is_glass & (is_lamp | (patches.mean(is_clear) > 0.5)))
    scanned = found & ~unscanned
    return scanned if scanned.sum() > 0.02 * found.sum() else found


def _unscanned(overview: Pixels) -> Mask:
    """Pure white with straight edges is padding; with ragged ones it is overexposed glass."""
    white = dilate(darkest(overview) == 255, 2)
    steps = white[:, 1:] ^ white[:, :-1]
    corners = np.count_nonzero(steps[1:] ^ steps[:-1])
    edges = np.count_nonzero(steps) + np.count_nonzero(white[1:] ^ white[:-1])
    return white & (corners < MAX_CORNER_SHARE * edges)


def _has_hue(image: Pixels, glass: Pixels) -> Mask:
    """Shade dims the three channels nearly alike."""
    difference = np.asarray(cv2.addWeighted(glass, 1, image, -1, 128), np.uint8)
    least = darkest(difference)
    shade = np.maximum(least, 128) - 128
    return np.asarray(brightest(difference) - least <= MAX_TINT + shade // 8)


def _enlarged(image: Pixels, like: Pixels) -> Pixels:
    return np.asarray(cv2.resize(image, like.shape[1::-1]), np.uint8)


def _shading(image: Pixels, mask: Mask, cell: int) -> Pixels:
    """Average the glass in small cells, and carry it under the tissue from ever larger ones."""
    size = (mask.shape[1] // cell + 1, mask.shape[0] // cell + 1)
    weighted = cv2.cvtColor(image, cv2.COLOR_RGB2RGBA) * mask[..., None]
    cells = cv2.resize(weighted.astype(np.float32), size, interpolation=cv2.INTER_AREA)
    total = cells.astype(np.float32)
    while max(cells.shape[:2]) > 1:
        half = ((cells.shape[1] + 1) // 2, (cells.shape[0] + 1) // 2)
        cells = cv2.resize(cells, half, interpolation=cv2.INTER_AREA) / 16  # nearer glass wins
        total += cv2.resize(cells, size)
    return np.asarray(np.rint(255 * total[..., :3] / total[..., 3:]), np.uint8)
