"""Points from a map of probability: a disc's mean, and its highest cell within a radius."""

import cv2
import numpy as np

from steadyslide.core.geometry import Floats, Mask, Resolution
from steadyslide.core.morphology import disc, peaks
from steadyslide.models.card import PostProcessing

MIN_CANDIDATE = 0.02  # no threshold is lower
_STEPS = 4095


def disc_mean(probability: Floats, settings: PostProcessing, resolution: Resolution) -> Floats:
    kernel = disc(2 * round(resolution.cells(settings.smooth_um)) + 1).astype(np.float64)
    # Sums of whole numbers are the same in any block, however OpenCV adds them up.
    sums = np.rint(cv2.filter2D(np.rint(probability * np.float64(_STEPS)), -1, kernel))
    return np.asarray(sums / (_STEPS * kernel.sum()), np.float32)


def candidates(strength: Floats, settings: PostProcessing, resolution: Resolution) -> Mask:
    return peaks(strength, strength >= MIN_CANDIDATE, _clearing(settings, resolution))


def reach(settings: PostProcessing, resolution: Resolution) -> int:
    """Return how many cells around a block decide which points lie inside it."""
    return round(resolution.cells(settings.smooth_um)) + 2 * _clearing(settings, resolution)


def _clearing(settings: PostProcessing, resolution: Resolution) -> int:
    return max(round(resolution.cells(settings.clear_um)), 1)
