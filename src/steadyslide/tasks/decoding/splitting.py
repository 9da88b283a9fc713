"""Cutting apart round objects that touch, at the neck between them."""

import math

import cv2
import numpy as np

from steadyslide.core.geometry import Mask
from steadyslide.core.morphology import components, disc
from steadyslide.data.labels.instances import borders

# All but the first are shares of an object's usual diameter.
_CORE_DEPTH = 0.8  # of the greatest depth nearby
_NEARBY = 0.4
_DEEPEST = 0.6
_LONGEST_CORE = 1.5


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
        highest = cv2.dilate(owners, disc(3))
        lowest = cv2.erode(np.where(owners > 0, owners, np.float32(np.inf)), disc(3))
        np.copyto(owners, highest, where=mask & (owners == 0) & (highest == lowest))
    owned = np.where(owners > 0, owners, np.float32(np.inf))
    highest, lowest = cv2.dilate(owners, disc(3)), cv2.erode(owned, disc(3))
    contested = (owners == 0) & (highest > lowest)
    return np.asarray(mask & ~contested & ~borders(owners.astype(np.int32)))


def splitting_reach(diameter: float) -> int:
    """Return how many cells around a block decide what `split_touching` does inside it."""
    deepest, nearby, longest = _sizes(diameter)
    return 2 * deepest + nearby + longest + 2 if diameter >= 3 else 0


def _sizes(diameter: float) -> list[int]:
    return [math.ceil(share * diameter) for share in (_DEEPEST, _NEARBY, _LONGEST_CORE)]
