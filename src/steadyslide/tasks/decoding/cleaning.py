"""Filling small holes, splitting what touches, and dropping small objects."""

import math

import cv2
import numpy as np

from steadyslide.core.geometry import Mask
from steadyslide.settings.evaluation import PostProcessing
from steadyslide.tasks.decoding.splitting import split_touching, splitting_reach


def clean(mask: Mask, settings: PostProcessing, cell_um: float) -> Mask:
    if settings.min_hole_um2:
        mask = ~_without_small(~mask, settings.min_hole_um2 / cell_um**2)
    mask = split_touching(mask, settings.split_um / cell_um)
    return _without_small(mask, settings.min_object_um2 / cell_um**2)


def cleaning_reach(settings: PostProcessing, cell_um: float) -> int:
    """Return how many cells around a block decide what `clean` does inside it."""
    areas = (settings.min_hole_um2, settings.min_object_um2)
    sifting = sum(_longest_side(area / cell_um**2) for area in areas)
    return sifting + splitting_reach(settings.split_um / cell_um)


def _longest_side(area: float) -> int:
    # Long slivers don't count as small; otherwise a block would need context without bound.
    return math.ceil(3 * math.sqrt(area))


def _without_small(mask: Mask, min_area: float) -> Mask:
    if min_area <= 1:
        return mask
    _, parts, stats, _ = cv2.connectedComponentsWithStats(mask.astype(np.uint8), connectivity=4)
    _, _, width, height, area = stats.T
    keep = (area >= min_area) | (np.maximum(width, height) > _longest_side(min_area))
    keep[0] = False
    kept: Mask = keep[parts]
    return kept
