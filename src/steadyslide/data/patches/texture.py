"""Haralick's texture features around every pixel, from box filters."""

import cv2
import numpy as np

from steadyslide.core.geometry import Floats, Pixels

LEVELS = 8
WINDOW = 9


def co_occurrence_features(grey: Pixels) -> Floats:
    """Return contrast, correlation, energy and homogeneity, as MATLAB's graycoprops has them.

    The pairs are each pixel of a window and its right neighbour.
    """
    first = grey // np.uint8(256 // LEVELS)
    second = np.pad(first[:, 1:], ((0, 0), (0, 1)), "edge")
    a, b = first.astype(np.float32), second.astype(np.float32)

    def mean(values: Floats | Pixels) -> Floats:
        return np.asarray(cv2.boxFilter(values, cv2.CV_32F, (WINDOW, WINDOW)))

    mean_a, mean_b = mean(a), mean(b)
    spread = np.sqrt(np.abs((mean(a * a) - mean_a**2) * (mean(b * b) - mean_b**2)))
    covariance = mean(a * b) - mean_a * mean_b
    correlation = np.divide(covariance, spread, np.ones_like(a), where=spread > 1e-3)
    pairs = first * np.uint8(LEVELS) + second
    present = np.flatnonzero(np.bincount(pairs.ravel()))
    energy = sum(mean((pairs == pair).view(np.uint8)) ** 2 for pair in present.tolist())
    return np.dstack([mean((a - b) ** 2), correlation, energy, mean(1 / (1 + np.abs(a - b)))])
