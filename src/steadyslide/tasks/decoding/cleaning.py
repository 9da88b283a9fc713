"""Filling small holes, splitting what touches, and dropping small objects."""

import math

import cv2
import numpy as np

from steadyslide.core.geometry import Mask, Resolution
from steadyslide.models.card import PostProcessing
from steadyslide.tasks.decoding.splitting import split_touching, splitting_reach


def clean(mask: Mask, settings: PostProcessing, resolution: Resolution) -> Mask:
    if settings.min_hole_um2:
        mask = ~_without_small(~mask, resolution.cell_count(settings.min_hole_um2))
    mask = split_touching(mask, resolution.cells(settings.split_um))
    return _without_small(mask, resolution.cell_count(settings.min_object_um2))


def cleaning_reach(settings: PostProcessing, resolution: Resolution) -> int:
    """Return how many cells around a block decide what `clean` does inside it."""
    areas = (settings.min_hole_um2, settings.min_object_um2)
    sifting = sum(_longest_side(resolution.cell_count(area)) for area in areas)
    return sifting + splitting_reach(resolution.cells(settings.split_um))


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
