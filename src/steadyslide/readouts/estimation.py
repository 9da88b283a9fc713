"""A slide's own white and stains, estimated on a few fields of its tissue at 1 µm/px."""

import math
from collections import Counter
from dataclasses import dataclass, replace

import cv2
import numpy as np

from steadyslide.core.errors import SlideError
from steadyslide.core.geometry import Box, Floats, Mask, MicronsPerPx, Pixels
from steadyslide.core.morphology import brightest, darkest
from steadyslide.core.stains import WHITE, unit_vector
from steadyslide.data.tissue.mask import Tissue
from steadyslide.io.slides.slide import Slide
from steadyslide.readouts.stains import StainProfile, separated
from steadyslide.settings.readouts import StainSettings

MAX_PINK_DEGREES = 3.3  # between real IHC and real H&E: see benchmarks/readouts_stains.py
_FIELD_UM = 512
_FIELDS = 8
_MIN_PIXELS = 30
_EXTREME = 0.005  # the share of pixels that shows the white, or the pinkest stain
_MIN_GREEN, _MIN_GREEN_SHARE = 150, 0.85  # every stain takes green away; with less, it is no white
_PALE, _STAINED, _WELL_STAINED = 0.04, 0.08, 0.15  # optical densities
# Of DAB per unit of haematoxylin. Grey unmixes as about 0.9.
_MAX_BLUE_RATIO, _MAX_LEAK = 0.65, 0.35
_CLEAR_BESIDE_BLUE, _CLEAR_ALONE = 1.15, 2.0
_MIN_CLEAR_SHARE = 0.007
_HAEMATOXYLIN_TILTS, _MAX_DAB_TILT = (-0.02, 0.2), 0.08  # pink per unit of the stain
_USUAL_NUCLEUS = 0.5


@dataclass(frozen=True)
class Estimate:
    profile: StainProfile
    pink_degrees: list[float]  # by which the pinkest stain of each field differs from IHC's

    @property
    def eosin_share(self) -> float:
        return float(np.mean(np.greater(self.pink_degrees, MAX_PINK_DEGREES)))


def require_ihc(slide: Slide, tissue: Tissue, settings: StainSettings) -> StainProfile:
    """Return the slide's stains, and refuse it unless they can be haematoxylin and DAB."""
    if tissue.mask.any() and (brightest(tissue.overview) == darkest(tissue.overview)).all():
        raise SlideError(f"{slide.path} is in grey, where DAB can't be seen. Give a colour scan.")
    estimate = estimate_stains(slide, tissue, settings)
    if estimate.eosin_share > settings.max_eosin_share:
        raise SlideError(
            f"{slide.path} looks like H&E, not haematoxylin and DAB: {estimate.eosin_share:.0%} of "
            "its tissue has a pink stain. Measure the IHC slide; or, if this is it, give its "
            "stain vectors or stains.max_eosin_share: 1 in a --settings file."
        )
    return estimate.profile


def estimate_stains(slide: Slide, tissue: Tissue, settings: StainSettings) -> Estimate:
    grid, boxes = slide.grid(MicronsPerPx(1.0)), Counter(_fields(slide, tissue))
    images = [(slide.read(grid, box), tissue.window(grid, box)) for box in boxes]
    white = settings.glass or tissue.glass_rgb or _brightest_colour(images)
    given = settings.model_copy(update={"glass": [round(float(value), 1) for value in white]})
    fields = [_sample(rgb, mask, given) for rgb, mask in images]
    pooled = np.hstack(fields)
    darkness, blue, dab, _ = stained = pooled[:, pooled[0] > _STAINED]
    if len(darkness) < _MIN_PIXELS:
        return Estimate(StainProfile(given), [0])

    # The bluest tenth is the slide's own haematoxylin, if it shows any.
    hues = np.arctan2(dab, blue)
    own = stained[:, hues <= np.quantile(hues, 0.1)].mean(axis=1)
    ratio, pinkness = (own[2:] / max(own[1], 1e-3)).tolist()
    shows_blue = ratio < _MAX_BLUE_RATIO
    nuclei = darkness[dab < (np.clip(ratio, 0, 1) + 0.2) * blue]
    # The less haematoxylin shows, the more a usual nucleus stands in for the slide's.
    usual = np.interp(ratio, (0.9, 1.15), (0.1, _USUAL_NUCLEUS))
    nuclear = max(np.quantile(nuclei, 0.95) if len(nuclei) else 0, usual)

    clear_ratio = _CLEAR_BESIDE_BLUE if shows_blue else _CLEAR_ALONE
    profile = StainProfile(given, round(float(nuclear), 3), clear_ratio=clear_ratio)
    clear = [profile.is_clear(*one[1:]) & (one[2] >= _WELL_STAINED) for one in fields]
    shows_dab = any(one.sum() >= _MIN_CLEAR_SHARE * max(len(one), 1) for one in clear)
    leak = round(min(max(ratio, 0), _MAX_LEAK), 3) if shows_blue else 0
    # Pale haematoxylin has a noisy colour; without any, even pale pink tells.
    least = _WELL_STAINED if shows_blue else _PALE
    tilts = _own_tilts(stained[:, darkness > least], pinkness if shows_blue else 0)
    degrees = [_pink_degrees(one[:, one[0] > least], tilts, given) for one in fields]
    profile = replace(profile, dab_leak=leak, shows_dab=shows_dab)
    return Estimate(profile, np.repeat(degrees, list(boxes.values())).tolist())


def _fields(slide: Slide, tissue: Tissue) -> list[Box]:
    """Return squares spread evenly over the tissue, some perhaps twice, and the brownest one."""
    step = math.isqrt(tissue.mask.size // 1_000_000) + 1
    overview, mask = tissue.overview[::step, ::step], tissue.mask[::step, ::step]
    warmth = cv2.blur((overview[..., 0] - overview[..., 2].astype(np.float32)), (5, 5))[mask]
    places = np.argwhere(mask)[:, ::-1].astype(float) * step + 0.5
    if not len(places):
        return [Box(0, 0, 1, 1)]
    chosen = [*((np.arange(_FIELDS) + 0.5) / _FIELDS * len(places)).astype(int), warmth.argmax()]
    grid = slide.grid(MicronsPerPx(1.0))
    corners = grid.from_level0(tissue.grid.to_level0(places[chosen])).astype(int)
    corners = np.minimum(corners, (grid.width - 1, grid.height - 1)) // _FIELD_UM * _FIELD_UM
    return [Box(x, y, _FIELD_UM, _FIELD_UM).clipped(grid.box) for x, y in corners.tolist()]


def _brightest_colour(images: list[tuple[Pixels, Mask]]) -> tuple[float, ...]:
    """Where no glass shows, the gaps in the tissue still have the colour of the lamp."""
    colours = np.concatenate([rgb[mask] for rgb, mask in images])
    if not len(colours):
        return WHITE
    lightness = colours @ np.ones(3)
    white = colours[lightness >= np.quantile(lightness, 1 - _EXTREME)].mean(axis=0)
    return tuple(white) if white[1] >= max(_MIN_GREEN, _MIN_GREEN_SHARE * white.max()) else WHITE


def _sample(rgb: Pixels, tissue: Mask, settings: StainSettings) -> Floats:
    """Return rows of darkness, haematoxylin, DAB and pink, smoothed against noise."""
    step = 2 if np.count_nonzero(tissue) > 20_000 else 1
    planes = (cv2.GaussianBlur(plane, (5, 5), 1) for plane in separated(rgb, settings))
    return np.array([plane[::step, ::step][tissue[::step, ::step]] for plane in planes], np.float32)


def _own_tilts(pixels: Floats, pinkness: float) -> tuple[float, float]:
    """Return the pink in a unit of the slide's haematoxylin and of its DAB, within limits.

    Some scanners show DAB as red-brown. Unlike eosin, it is then as dense as the nuclei.
    """
    _, blue, dab, pink = pixels
    tilt = float(np.clip(pinkness, *_HAEMATOXYLIN_TILTS))
    is_brown = (dab >= _WELL_STAINED) & (dab >= _CLEAR_BESIDE_BLUE * blue)
    if np.count_nonzero(is_brown) < _MIN_PIXELS:
        return tilt, 0
    nuclei = blue[dab < _MAX_BLUE_RATIO * blue]
    nuclear = np.quantile(nuclei, 0.95) if len(nuclei) >= _MIN_PIXELS else _USUAL_NUCLEUS
    limit = np.interp(np.quantile(dab[is_brown], 0.9) / nuclear, (0.75, 1.05), (0, _MAX_DAB_TILT))
    return tilt, float(
        np.clip((pink - tilt * blue)[is_brown].sum() / dab[is_brown].sum(), 0, limit)
    )


def _pink_degrees(field: Floats, tilts: tuple[float, float], settings: StainSettings) -> float:
    """Return the angle of the pinkest pixels to the plane of the slide's haematoxylin and DAB."""
    _, blue, dab, pink = field
    if len(pink) < _MIN_PIXELS:
        return 0
    stains = np.array([unit_vector(settings.haematoxylin), unit_vector(settings.dab)])
    in_plane = np.linalg.norm(np.c_[blue, dab] @ stains, axis=1)
    angles = np.arctan2(
        pink - np.dot(tilts, (blue, dab)), np.maximum(in_plane, _WELL_STAINED * math.sqrt(3))
    )
    return math.degrees(angles[angles >= np.quantile(angles, 1 - _EXTREME)].mean())
