"""Find the transform between two slides, or refuse them."""

from steadyslide.core.errors import AlignmentError
from steadyslide.core.transforms import Transform
from steadyslide.data.alignment.fitting import Fit
from steadyslide.data.alignment.patches import Matches, Pair
from steadyslide.data.alignment.record import Alignment
from steadyslide.data.alignment.rescans import MIN_SHARE, OVERVIEW_SIDE, fit_rescan
from steadyslide.data.alignment.sections import (
    MIN_LEAD,
    bend_by_flow,
    bend_by_patches,
    choose_start,
)
from steadyslide.data.alignment.starts import rough_starts
from steadyslide.data.alignment.views import view_tissue
from steadyslide.io.slides.slide import Slide

_MIN_RESCAN_FIT = 0.85  # below it, the freer fit of serial sections may do better


def register(fixed: Slide, moving: Slide, same_glass: bool = False) -> Alignment:
    """Align a rescan or, unless `same_glass`, a serial section. Neither needs its µm/px."""
    pair = Pair(view_tissue(fixed).in_grey(), view_tissue(moving).in_grey())
    return register_pair(pair, same_glass)


def register_pair(pair: Pair, same_glass: bool = False) -> Alignment:
    starts = []
    for start in rough_starts(pair):
        rescan = fit_rescan(pair, start)
        if rescan.share >= MIN_SHARE:
            alignment = _recorded(pair, rescan.fit, same_glass=True)
            if same_glass or alignment.fit >= _MIN_RESCAN_FIT:
                return alignment
        starts.append(start)
    mismatch = f"{pair.moving.slide.path} doesn't match {pair.fixed.slide.path}"
    if same_glass:
        raise AlignmentError(
            f"{mismatch} cell for cell. Check that both are scans of one piece of glass, "
            "and not two sections of one block."
        )
    start, lead = choose_start(pair, starts)
    if lead < MIN_LEAD:
        raise AlignmentError(
            f"{mismatch}, however it is turned, mirrored or scaled. Give two scans of one slide, "
            "or nearby sections of one block, that show much of the same tissue."
        )
    bent = bend_by_flow(pair, bend_by_patches(pair, start))
    return _recorded(pair, Fit.of(bent, bent, overview_matches(pair, bent)), same_glass=False)


def overview_matches(pair: Pair, transform: Transform) -> Matches:
    """Return the patches that `Alignment.fit` counts."""
    return pair.match(transform, pair.scale_for(transform, OVERVIEW_SIDE))


def _recorded(pair: Pair, fit: Fit, same_glass: bool) -> Alignment:
    share = overview_matches(pair, fit.transform).share()
    bounds = pair.moving.slide.bounds
    return Alignment(fit.transform, bounds, same_glass, round(share, 3), round(fit.residual_px, 2))
