"""Which parts of the tissue are out of focus."""

from itertools import pairwise
from typing import NamedTuple

import cv2
import numpy as np

from steadyslide.core.geometry import Box, Grid, MicronsPerPx, Pixels
from steadyslide.data.tissue.mask import Tissue
from steadyslide.io.slides.slide import Slide

FINEST_MPP = 0.5
COARSEST_MPP = 1.1
FIELD_MICRONS = 128
MAX_FIELDS = 200
MAX_BLURRED_SHARE = 0.1  # of the fields, above which a slide is flagged
# Detail is the spread of the difference between two Gaussians of these σ, in µm.
SIGMAS = (0.35, 0.7, 1.4, 2.8)
MIN_COARSE_DETAIL = 0.5  # grey levels; below it there is nothing to focus on
# As shares of the coarse detail. Noise can stand in for the finest, but not for the middle one.
MIN_FINE_DETAIL = 0.31
MIN_MIDDLE_DETAIL = 0.55


class Focus(NamedTuple):
    blurred: list[Box]  # on level 0
    share: float  # of the fields that were judged


def check_focus(slide: Slide, tissue: Tissue) -> Focus | None:
    """Judge fields from all over the tissue; None if there are none, or the scan is too coarse."""
    if slide.mpp is None or max(slide.mpp) > COARSEST_MPP:
        return None
    mpp = MicronsPerPx(max(FINEST_MPP, *slide.mpp))
    grid = slide.grid(mpp)
    fields = tissue.sample(grid, round(FIELD_MICRONS / mpp), MAX_FIELDS)
    verdicts = {field: is_blurred(slide.read(grid, field), mpp) for field in fields}
    blurred = [_on_level0(field, grid) for field, verdict in verdicts.items() if verdict]
    judged = sum(verdict is not None for verdict in verdicts.values())
    return Focus(blurred, len(blurred) / judged) if judged else None


def is_blurred(field: Pixels, mpp: float) -> bool | None:
    """Compare detail between scales, which no change of contrast or stain moves."""
    grey = cv2.cvtColor(field, cv2.COLOR_RGB2GRAY).astype(np.float32)
    levels = [cv2.GaussianBlur(grey, (0, 0), sigma / mpp) for sigma in SIGMAS]
    fine, middle, coarse = (float(np.std(finer - coarser)) for finer, coarser in pairwise(levels))
    if coarse < MIN_COARSE_DETAIL:
        return None
    return fine < MIN_FINE_DETAIL * coarse or middle < MIN_MIDDLE_DETAIL * coarse


def _on_level0(box: Box, grid: Grid) -> Box:
    return Box(*(round(value * scale) for value, scale in zip(box, 2 * grid.scale, strict=True)))
