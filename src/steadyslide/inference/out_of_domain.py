"""Is this slide like those that the model was validated on, and is its prediction steady?"""

from collections.abc import Sequence

import cv2
import numpy as np

from steadyslide.core.geometry import Pixels
from steadyslide.io.slides.slide import Slide
from steadyslide.models.steadiness import Steadiness, measure_steadiness
from steadyslide.tasks.prediction import Predictor

Profile = dict[str, list[float]]  # each statistic's value in each sampled window

_WINDOWS = 12
_MIN_SIDE = 128
_MARGIN = 0.1  # of a statistic's range in validation
_MPP_FACTOR = 3  # beyond the validated pixel sizes; 20× against 40× is no cause for doubt
_USUAL_SCAN_MPP = 0.5  # a model that was validated on reduced images is still meant for scans
_LEAST_STEADINESS = 0.85  # Dice; a model whose validation slides had less gets their limit
_STEADINESS_MARGIN = 0.05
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


def profile(predictor: Predictor) -> Profile:
    windows = sample_windows(predictor)
    steadiness = measure_steadiness(predictor.model, windows).dice
    return _appearance(predictor.slide, windows) | {"steadiness": [steadiness]}


def _appearance(slide: Slide, windows: Sequence[Pixels]) -> Profile:
    statistics = [_statistics(window) for window in windows]
    measured = {name: [values[name] for values in statistics] for name in _REASONS}
    return measured | {"mpp": [max(slide.mpp)] if slide.mpp else []}


def validated_ranges(profiles: Sequence[Profile]) -> dict[str, list[float]]:
    """Return the span of each statistic over the windows of the validation slides."""
    pooled = {name: [value for one in profiles for value in one[name]] for name in profiles[0]}
    return {
        name: np.percentile(values, [1, 99]).tolist() for name, values in pooled.items() if values
    }


def assess(predictor: Predictor) -> tuple[str | None, Steadiness]:
    """Return why the model's result on this slide should be doubted, if it should."""
    windows = sample_windows(predictor)
    steadiness = measure_steadiness(predictor.model, windows)
    return _warning(predictor, windows, steadiness), steadiness


def _warning(predictor: Predictor, windows: Sequence[Pixels], steadiness: Steadiness) -> str | None:
    if predictor.slide.fluorescence:
        return f"This is not a brightfield slide: {predictor.slide.fluorescence}"
    if not windows:
        return "No tissue was found."
    unlike = []
    for name, values in _appearance(predictor.slide, windows).items():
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
    usual, _ = predictor.card.validated_ranges.get("steadiness", (1, 1))
    if steadiness.dice < min(_LEAST_STEADINESS, usual - _STEADINESS_MARGIN):
        return (
            "The result is not steady: after a mild change of stain, focus or orientation, it "
            f"agrees with itself at a Dice of only {steadiness.dice:.2f}."
        )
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
