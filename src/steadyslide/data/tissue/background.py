"""Background tiles: by tissue, or by the thesis's test (Miranda Ruiz 2020, section 4.1.1)."""

import cv2
import numpy as np

from steadyslide.core.geometry import Mask, Pixels

MODE_RANGE = 10
_MIN_TISSUE_SHARE = 0.25


def is_background(
    tile: Pixels, tissue: Mask, rule: str, max_mode_share: float, min_edge: float
) -> bool:
    """Say whether a tile is too empty to classify."""
    if rule == "tissue":
        return bool(np.count_nonzero(tissue) < _MIN_TISSUE_SHARE * tissue.size)
    return mode_range_proportion(tile) > max_mode_share or sharpest_edge(tile) < min_edge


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
