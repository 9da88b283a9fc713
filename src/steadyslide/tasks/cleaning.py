"""Filling small holes, splitting what touches, and dropping small objects."""

import math

import cv2
import numpy as np

from steadyslide.core.geometry import Mask, Resolution
from steadyslide.core.morphology import components, disc
from steadyslide.data.labels.instances import borders, label_range
from steadyslide.models.card import PostProcessing

# For splitting. All but the first are shares of an object's usual diameter.
_CORE_DEPTH = 0.8  # of the greatest depth nearby
_NEARBY = 0.4
_DEEPEST = 0.6
_LONGEST_CORE = 1.5


def clean(mask: Mask, settings: PostProcessing, resolution: Resolution) -> Mask:
    if settings.min_hole_um2:
        mask = ~_without_small(~mask, resolution.cell_count(settings.min_hole_um2))
    mask = split_touching(mask, resolution.cells(settings.split_um))
    return _without_small(mask, resolution.cell_count(settings.min_object_um2))


def cleaning_reach(settings: PostProcessing, resolution: Resolution) -> int:
    """Return how many cells around a block decide what `clean` does inside it."""
    areas = (settings.min_hole_um2, settings.min_object_um2)
    filtering = sum(_longest_side(resolution.cell_count(area)) for area in areas)
    return filtering + splitting_reach(resolution.cells(settings.split_um))


def _longest_side(area: float) -> int:
    # Long slivers don't count as small; otherwise a block would need context without bound.
    return math.ceil(3 * math.sqrt(area))


def _without_small(mask: Mask, min_area: float) -> Mask:
    if min_area <= 1:
        return mask
    parts = components(mask, 4)
    is_long = np.maximum(parts.width, parts.height) > _longest_side(min_area)
    return parts.where((parts.area >= min_area) | is_long)


def split_touching(mask: Mask, diameter: float) -> Mask:
    """Grow each object's core through the mask, and leave a cut where two meet."""
    if diameter < 3 or not mask.any():
        return mask
    deepest, nearby, longest = _sizes(diameter)
    depth = cv2.distanceTransform(mask.view(np.uint8), cv2.DIST_L2, cv2.DIST_MASK_PRECISE)
    # Its square is a whole number, which OpenCV's last digit must not blur: ties would flip.
    depth = np.sqrt(np.rint(np.minimum(depth, deepest) ** 2))
    is_core = (depth >= _CORE_DEPTH * cv2.dilate(depth, disc(2 * nearby + 1))) & (depth > 1.5)
    cores = components(is_core)
    # Long cores count as one; otherwise a block would need context without bound.
    names = np.arange(1, len(cores.area) + 1, dtype=np.float32)
    names[np.maximum(cores.width, cores.height) > longest] = 1
    names[0] = 0
    owners = names[cores.labels]
    for _ in range(deepest):
        lowest, highest = label_range(owners, disc(3))
        np.copyto(owners, highest, where=mask & (owners == 0) & (highest == lowest))
    lowest, highest = label_range(owners, disc(3))
    contested = (owners == 0) & (highest > lowest)
    return np.asarray(mask & ~contested & ~borders(owners.astype(np.int32)))


def splitting_reach(diameter: float) -> int:
    """Return how many cells around a block decide what `split_touching` does inside it."""
    deepest, nearby, longest = _sizes(diameter)
    return 2 * deepest + nearby + longest + 2 if diameter >= 3 else 0


def _sizes(diameter: float) -> list[int]:
    return [math.ceil(share * diameter) for share in (_DEEPEST, _NEARBY, _LONGEST_CORE)]
