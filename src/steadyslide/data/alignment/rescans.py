"""The same glass, scanned again: an affine map that must hold down to single cells."""

from typing import NamedTuple

import numpy as np

from steadyslide.core.geometry import Points
from steadyslide.core.transforms import Transform, zoom
from steadyslide.data.alignment.fitting import Fit, fit_affine, fit_field
from steadyslide.data.alignment.patches import PATCH, Matches, Pair

OVERVIEW_SIDE = 256
MIN_SHARE = 0.5
# The scale of cells and the finest that is used: in µm, and in the coarser slide's pixels.
_CELL_MPP, _BLIND_CELL_PIXELS = 2, 4
_FINEST_MPP, _FINEST_PIXELS = 0.5, 2
_STEP, _MIN_STEP = 4, 1.3
_MIN_SHARE_KEPT = 0.85
_MAX_WHOLE_PIXELS = 2**19
_MAX_PLACES = 160
_STIFFNESS = 0.05
_NEGLIGIBLE_MISS, _WORTHWHILE_GAIN = 0.4, 0.8


class Rescan(NamedTuple):
    fit: Fit
    share: float  # of the patches that agree, at the scale where that is lowest


def fit_rescan(pair: Pair, transform: Transform) -> Rescan:
    """Refine a rough map from coarse to fine, for as long as the slides agree."""
    for side in OVERVIEW_SIDE / 2, OVERVIEW_SIDE:
        scale = pair.scale_for(transform, side)
        matches = pair.match(transform, scale)
        fit = Fit.of(transform, fit_affine(transform, matches), matches)
        transform = fit.transform
    if (lowest := fit.share) < MIN_SHARE:
        return Rescan(fit, lowest)
    places = matches.points[matches.agreeing(fit.expected)]
    places = np.random.default_rng(0).permutation(places)[:_MAX_PLACES]
    cell, finest = _fine_scales(pair, transform)
    steps = np.arange(np.log(scale / _MIN_STEP / cell) / np.log(_STEP))[::-1]
    scales = [scale, *(cell * _STEP**steps).tolist()]
    for scale in scales:
        fit = _refine(pair, fit.transform, scale, places)
        if (lowest := min(lowest, fit.share)) < MIN_SHARE:
            return Rescan(fit, lowest)
    if finest * _MIN_STEP < scales[-1]:
        # A scan that is out of focus has only false matches at the finest scale.
        finer = _refine(pair, fit.transform, finest, places)
        fit = finer if finer.share >= _MIN_SHARE_KEPT * fit.share else fit
    return Rescan(fit, lowest)


def _fine_scales(pair: Pair, transform: Transform) -> tuple[float, float]:
    native, fixed, moving = pair.native_scale(transform), pair.fixed.slide, pair.moving.slide
    if not (stated := fixed.mpp or moving.mpp):
        return _BLIND_CELL_PIXELS * native, _FINEST_PIXELS * native
    mpp = stated[0] if fixed.mpp else stated[0] * zoom(transform.matrix)
    finest = max(_FINEST_MPP / mpp, _FINEST_PIXELS * native)
    return max(_CELL_MPP / mpp, finest), finest


def _refine(pair: Pair, old: Transform, scale: float, places: Points) -> Fit:
    region, overview = pair.overlap(old), pair.scale_for(old, OVERVIEW_SIDE)
    is_whole = scale * _MIN_STEP > overview or region.area <= _MAX_WHOLE_PIXELS * scale**2
    matches = pair.match(old, scale) if is_whole else pair.match_at(old, scale, places)

    def bent(fitted: Matches, judged: Matches) -> Fit:
        spacing = PATCH * (scale if is_whole else overview)
        return Fit.of(old, fit_field(old, fitted, region, spacing, _STIFFNESS), judged)

    if old.field:
        return bent(matches, matches)
    plain = Fit.of(old, fit_affine(old, matches), matches)
    if plain.mean_miss <= _NEGLIGIBLE_MISS:
        return plain
    # Stitching errors and a lens's distortion are told from noise by patches that are left out.
    is_left_out = np.random.default_rng(0).random(len(matches)) < 1 / 3
    left_out = matches[is_left_out]
    to_beat = _WORTHWHILE_GAIN * Fit.of(old, plain.transform, left_out).mean_miss
    pays = bent(matches[~is_left_out], left_out).mean_miss < to_beat
    return bent(matches, matches) if pays else plain
