"""Where a pen's ink lies: its dense cores, its streaks on glass, and its strokes over tissue."""

import cv2
import numpy as np

from steadyslide.core.geometry import Floats, Mask
from steadyslide.core.morphology import components, dilate, erode
from steadyslide.data.tissue.appearance import (
    Appearance,
    angles,
    density,
    is_grey,
    lengths,
    nearest_angle,
)
from steadyslide.data.tissue.pens import (
    FRINGE,
    MAX_INK_TEXTURE,
    SAME_PEN,
    SAME_STAIN,
    STREAK_GAP,
    Pen,
    find_pens,
)

MIN_STROKE_AREA = 100_000  # µm²
# A colour that covers so many times its cores, and such a share of the tissue, is a stain's.
MAX_SPREAD = 10
MAX_COVER = 0.12
# Optical densities of ink.
MIN_ON_GLASS = 0.03
MIN_ON_TISSUE = 0.15
# Haematoxylin, eosin and DAB, for a slide that shows no tissue.
USUAL_STAINS = np.array([(0.33, 0.35, 0.15), (0.1, 0.45, 0.2), (0.2, 0.3, 0.35)], np.float32)


def find_ink(look: Appearance, stained: Mask, mpp: float) -> Mask:
    """Return the ink, with its blurred fringe."""
    ink = np.zeros_like(stained)
    if not (pens := find_pens(look, stained, mpp)):
        return ink
    cores = np.any([pen.cores for pen in pens], axis=0)
    solid = erode(stained, 3) & ~dilate(cores, FRINGE)
    stains = look.sample(solid)
    places = np.flatnonzero(stained)
    blurred = np.asarray(cv2.blur(look.balanced, (3, 3)), np.uint8)
    densities = density(blurred.reshape(-1, 3).take(places, 0))
    gap = max(round(STREAK_GAP / mpp / 2), 1)
    for pen in pens:
        bare, tinted = np.zeros_like(stained), np.zeros_like(stained)
        bare.ravel()[places], tinted.ravel()[places] = _unmix(pen, densities, stains)
        # Dust and shadows are grey too, and so is the tissue under them.
        is_black = is_grey(pen.colour.max(), pen.colour.min())
        bare = pen.cores | (bare & look.smoother_than(MAX_INK_TEXTURE) if is_black else bare)
        strokes = components(dilate(bare | tinted, gap))
        on_tissue = strokes.mean(tinted & ~bare)
        is_ink = (strokes.mean(pen.cores) > 0) | (strokes.mean(bare) > on_tissue / 2)
        is_ink |= ~is_black & (on_tissue * strokes.area >= MIN_STROKE_AREA / mpp**2)
        marked = erode(strokes.where(is_ink), gap)
        covered, on_cores, on_solid = map(np.count_nonzero, (marked & solid, pen.cores, solid))
        if covered > max(MAX_SPREAD * on_cores, MAX_COVER * on_solid):
            marked &= ~dilate(solid, 3)
        ink |= dilate(marked, 3)
    # The fringe goes with the ink, but not the tissue that runs up to it.
    near = dilate(ink, FRINGE)
    return ink | stained & near & ~dilate(stained & ~near, FRINGE)


def _unmix(pen: Pen, densities: Floats, stains: Floats) -> tuple[Mask, Mask]:
    """Say which pixels show the pen alone, and which hold more of it than stains can mimic."""
    stains = stains[pen.is_like_tissue | (angles(stains, pen.colour) > SAME_STAIN)]
    stains = stains if len(stains) else USUAL_STAINS
    # The filter that passes the pen and least of the stains: constrained energy minimisation.
    for _ in range(2):  # the second time without the tissue that lies under ink
        weights = np.linalg.solve(stains.T @ stains / len(stains) + 1e-4 * np.eye(3), pen.colour)
        weights = (weights / (weights @ pen.colour)).astype(np.float32)
        response = stains @ weights
        spread = 1.5 * float(np.median(abs(response)))
        stains = stains[response <= max(3 * spread, MIN_ON_TISSUE)]
    amount, total = densities @ weights, lengths(densities)
    reach = np.radians(min(SAME_PEN, 0.7 * nearest_angle(stains, pen.colour)))
    is_bare = densities @ pen.colour > np.cos(reach) * total
    is_bare &= amount > np.maximum(0.6 * total, MIN_ON_GLASS)
    return is_bare, amount > np.maximum(0.25 * total, max(5 * spread, MIN_ON_TISSUE))
