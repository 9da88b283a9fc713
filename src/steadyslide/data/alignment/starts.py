"""Rough affine maps to start from, the cheapest first."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import NamedTuple

import cv2
import numpy as np

from steadyslide.core.geometry import Box, Floats
from steadyslide.core.transforms import (
    Matrix,
    Transform,
    affine,
    apply,
    corners,
    enclosing,
    inverted,
    zoom,
)
from steadyslide.data.alignment.patches import Pair, texture
from steadyslide.data.alignment.views import View
from steadyslide.data.tiles.fingerprints import match_keypoints, with_keypoints

_SHIFT_SIDE = 128
_KEYPOINT_SIDE, _KEYPOINTS = 1024, 2000
_SEARCH_SIDE = 56
_ANGLES = np.radians(np.arange(0, 360, 7.5))
_ZOOM_STEP, _ZOOM_STEPS = 1.12, 4
_MAX_ELONGATION = 5  # of the larger view, in sides of the smaller one's tissue
_MIN_OVERLAP = 0.25
SEARCH_RESULTS = 4
_HALF_PIXEL = affine(shift=(0.5, 0.5))  # OpenCV counts from the first pixel's centre


class _Placed(NamedTuple):
    score: float
    transform: Transform


def rough_starts(pair: Pair) -> Iterator[Transform]:
    """Yield the slides as they lie, as their keypoints match, and then the best of a search."""
    fixed, moving = pair.fixed, pair.moving
    yield _place(pair, _stated_zoom(fixed, moving), [np.eye(2)], _SHIFT_SIDE)[0].transform
    for found in _by_keypoints(fixed, moving):
        # Where tissue repeats, keypoints get the turn right but may match the wrong repeat.
        between = inverted(moving.to_level0) @ found.matrix @ fixed.to_level0
        turn = between[:2, :2] / zoom(between)
        yield _place(pair, zoom(between), [turn], _SHIFT_SIDE)[0].transform
        yield found
    yield from _by_search(pair)


def differ(first: Transform, second: Transform, region: Box) -> bool:
    """Say whether two transforms are different answers, and not one answer roughly."""
    apart = np.abs(apply(first.matrix - second.matrix, corners(region))).max()
    return bool(apart > zoom(first.matrix) * max(region.width, region.height) / 4)


def _by_keypoints(fixed: View, moving: View) -> Iterator[Transform]:
    fixed, moving = (
        view.downscaled(view.longest_side / _KEYPOINT_SIDE) for view in (fixed, moving)
    )
    first, second = (with_keypoints(view.pixels, _KEYPOINTS) for view in (fixed, moving))
    mirror = affine(np.diag([-1, 1]), (fixed.box.width, 0))
    for keypoints, flip in (first, affine()), (first.mirrored(), mirror):
        if (found := match_keypoints(keypoints, second)) is not None:
            between = _HALF_PIXEL @ affine(found[:, :2], found[:, 2]) @ inverted(_HALF_PIXEL)
            yield _on_level0(fixed, moving, between @ flip)


def _by_search(pair: Pair) -> list[Transform]:
    """Try every turn, mirror and shift at several zooms; other stains share few keypoints."""
    fixed, moving = pair.fixed, pair.moving
    stated, by_area = _stated_zoom(fixed, moving), moving.tissue_side / fixed.tissue_side
    zooms = [stated * _ZOOM_STEP**step for step in (-1, 0, 1)]
    around = (by_area * _ZOOM_STEP**step for step in range(-_ZOOM_STEPS, _ZOOM_STEPS + 1))
    zooms += [one for one in around if not zooms[0] < one < zooms[2]]
    turns = [
        np.array([[np.cos(angle), -np.sin(angle)], [np.sin(angle), np.cos(angle)]]) * (flip, 1)
        for angle, flip in product(_ANGLES, (1, -1))
    ]
    found = [one for factor in zooms for one in _place(pair, factor, turns, _SEARCH_SIDE)]
    best: list[Transform] = []
    for _, transform in sorted(found, key=lambda one: -one.score):
        if all(differ(transform, other, pair.overlap(other)) for other in best):
            best.append(transform)
            if len(best) == SEARCH_RESULTS:
                break
    return best


def _on_level0(fixed: View, moving: View, between: Matrix) -> Transform:
    return Transform.of(moving.to_level0 @ between @ inverted(fixed.to_level0))


def _stated_zoom(fixed: View, moving: View) -> float:
    """Return the zoom between the views by their µm/px, or else if level-0 pixels are equal."""
    if fixed.mpp and moving.mpp:
        return fixed.mpp / moving.mpp
    return zoom(fixed.to_level0) / zoom(moving.to_level0)


def _place(pair: Pair, factor: float, turns: Sequence[Matrix], side: int) -> list[_Placed]:
    """Return the best shift for each turn, by the correlation of the views' texture."""
    fixed, moving = pair.fixed, pair.moving
    longest = max(fixed.longest_side, moving.longest_side / factor)
    step = min(fixed.tissue_side, moving.tissue_side / factor) / side
    step = max(step, longest / (_MAX_ELONGATION * side), 1, 1 / factor)
    fixed, moving = fixed.downscaled(step), moving.downscaled(step * factor)
    turned, still = texture(fixed.pixels)[0], texture(moving.pixels)[0]
    boxes = [enclosing(corners(fixed.box) @ turn.T) for turn in turns]
    reach = np.max([(box.height, box.width) for box in boxes], axis=0)
    shape = [cv2.getOptimalDFTSize(int(length)) for length in reach + still.shape]

    def spectrum(image: Floats) -> Floats:
        padded = np.zeros(shape, np.float32)
        padded[: image.shape[0], : image.shape[1]] = image
        return np.asarray(cv2.dft(padded, nonzeroRows=image.shape[0]), np.float32)

    def correlate(first: Floats, second: Floats) -> Floats:
        both = cv2.mulSpectrums(first, spectrum(second), 0, conjB=True)
        return np.asarray(cv2.idft(both, flags=cv2.DFT_SCALE | cv2.DFT_REAL_OUTPUT), np.float32)

    values, energies = spectrum(still), spectrum(still**2)
    placed = []
    for turn, box in zip(turns, boxes, strict=True):
        onto = affine(turn, (-box.x, -box.y))
        centred = inverted(_HALF_PIXEL) @ onto @ _HALF_PIXEL
        image = np.asarray(cv2.warpAffine(turned, centred[:2], box[2:]), np.float32)
        # Over its deviation by chance, so that overlaps of any size compare.
        chance = correlate(energies, image**2)
        chance = np.maximum(chance, _MIN_OVERLAP * chance.max() + 1e-6)
        _, score, _, peak = cv2.minMaxLoc(correlate(values, image) / np.sqrt(chance))
        shift = np.where(np.less(peak, still.shape[::-1]), peak, np.subtract(peak, shape[::-1]))
        placed.append(_Placed(score, _on_level0(fixed, moving, affine(shift=shift) @ onto)))
    return placed
