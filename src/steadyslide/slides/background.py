"""The thesis's test for background tiles (Miranda Ruiz 2020, section 4.1.1)."""

import cv2
import numpy as np

from steadyslide.geometry import Pixels

MODE_RANGE = 10


def mode_range_proportion(tile: Pixels) -> float:
    """Return the share of pixels within ±10 grey levels of the most frequent one."""
    grey = cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY)
    counts = cv2.calcHist([grey], [0], None, [256], [0, 256]).ravel()
    mode = int(counts.argmax())
    near = counts[max(mode - MODE_RANGE, 0) : mode + MODE_RANGE + 1]
    return float(near.sum(dtype=np.float64)) / grey.size


def sharpest_edge(tile: Pixels) -> float:
    """Return the largest absolute value of the grey tile's four-neighbour Laplacian."""
    grey = cv2.cvtColor(tile, cv2.COLOR_RGB2GRAY)
    return cv2.norm(cv2.Laplacian(grey, cv2.CV_16S), cv2.NORM_INF)
