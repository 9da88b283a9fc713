"""Is this slide like those that the model was validated on, and is its prediction steady?"""

from collections.abc import Sequence

import cv2
import numpy as np

from steadyslide.core.geometry import Pixels
from steadyslide.io.slides.slide import Slide
from steadyslide.models.base import Model
from steadyslide.tasks.prediction import Predictor

Profile = dict[str, list[float]]  # each statistic's value in each sampled window

_WINDOWS = 12
_MIN_SIDE = 128
_MARGIN = 0.1  # of a statistic's range in validation
_MPP_FACTOR = 3  # beyond the validated pixel sizes; 20× against 40× is no cause for doubt
_USUAL_SCAN_MPP = 0.5  # a model that was validated on reduced images is still meant for scans
_MAX_FLIPPED = 0.25
_CHECK_MPP = "check its µm/px"
_REASONS = {
    "brightness": ("it is much darker", "it is much paler"),
    "fine_detail": (
        f"it is much blurrier ({_CHECK_MPP} and focus)",
        f"its texture is much finer or noisier ({_CHECK_MPP})",
    ),
    "coarse_detail": (
        f"its structures are much smaller ({_CHECK_MPP})",
        f"its structures are much larger ({_CHECK_MPP})",
    ),
}


def sample_windows(predictor: Predictor) -> list[Pixels]:
    """Return squares of tissue from all over the slide, as the network would see them."""
    grid, tissue = predictor.grid, predictor.tissue
    side = max(predictor.card.window.size, _MIN_SIDE)
    windows = []
    for box in tissue.sample(grid, side, _WINDOWS):
        pixels = predictor.read(box)
        windows.append(
            np.pad(pixels, ((0, side - box.height), (0, side - box.width), (0, 0)), "wrap")
        )
    return windows


def profile(slide: Slide, windows: Sequence[Pixels]) -> Profile:
    statistics = [_statistics(window) for window in windows]
    measured = {name: [values[name] for values in statistics] for name in _REASONS}
    return measured | {"mpp": [max(slide.mpp)] if slide.mpp else []}


def validated_ranges(profiles: Sequence[Profile]) -> dict[str, list[float]]:
    """Return the span of each statistic over the windows of the validation slides."""
    pooled = {name: [value for one in profiles for value in one[name]] for name in profiles[0]}
    return {
        name: np.percentile(values, [1, 99]).tolist() for name, values in pooled.items() if values
    }


def out_of_domain(predictor: Predictor) -> str | None:
    """Return why the model's result on this slide should be doubted, if it should."""
    if predictor.slide.fluorescence:
        return f"This is not a brightfield slide: {predictor.slide.fluorescence}"
    windows = sample_windows(predictor)
    if not windows:
        return "No tissue was found."
    unlike = []
    for name, values in profile(predictor.slide, windows).items():
        if not values:
            continue
        low, high = predictor.card.validated_ranges.get(name, (-np.inf, np.inf))
        margin, typical = _MARGIN * (high - low), np.median(values)
        if name == "mpp":
            if not min(low, _USUAL_SCAN_MPP) / _MPP_FACTOR <= typical <= high * _MPP_FACTOR:
                span = " to ".join(dict.fromkeys(f"{mpp:.3g}" for mpp in (low, high)))
                unlike.append(f"it has {typical:.3g} µm/px, and they had {span}")
        elif not low - margin <= typical <= high + margin:
            unlike.append(_REASONS[name][int(typical > high)])
    if unlike:
        return f"The slide is unlike those that the model was validated on: {'; '.join(unlike)}."
    if (flipped := _flipped_share(predictor.model, windows)) > _MAX_FLIPPED:
        return f"A mild change of tone and focus flips {flipped:.0%} of the prediction."
    return None


def _statistics(window: Pixels) -> dict[str, float]:
    """Describe texture by ratios between scales, which no change of contrast or stain moves."""
    level = window.mean(axis=2, dtype=np.float32)
    brightness = float(level.mean())
    energy = []
    for _ in range(5):
        smaller = cv2.pyrDown(level)
        energy.append(np.log(np.std(level - cv2.pyrUp(smaller, dstsize=level.shape[::-1])) + 0.1))
        level = smaller
    return {
        "brightness": brightness,
        "fine_detail": float(energy[0] - energy[2]),
        "coarse_detail": float(energy[4] + energy[3] - 2 * energy[2]) / 2,
    }


def _flipped_share(model: Model, windows: Sequence[Pixels]) -> float:
    side = model.card.window.size
    tone = (255 * np.linspace(0, 1, 256) ** 0.85).round().astype(np.uint8)
    clean = [window[:side, :side] for window in windows]
    changed = [cv2.GaussianBlur(cv2.LUT(window, tone), (3, 3), 0.5) for window in clean]
    logits = model.logits(np.stack([*clean, *changed])) - model.card.threshold_logit
    before, after = np.split(np.pad(logits, ((0, 0), (0, 0), (0, 0), (1, 0))), 2)  # `other` is 0
    # Cells that merely wobble across the threshold say nothing.
    moved = np.abs(before - after).max(-1) > 0.5
    return float(np.mean((before.argmax(-1) != after.argmax(-1)) & moved))
