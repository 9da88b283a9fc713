"""The tutorial's patch selection: each pixel's weight as the centre of a patch."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np

from steadyslide.core.geometry import Floats, Mask, Pixels
from steadyslide.core.morphology import disc
from steadyslide.core.stains import EOSIN, HAEMATOXYLIN, optical_density, separate
from steadyslide.data.labels.base import UNLABELLED, is_target
from steadyslide.data.patches.texture import co_occurrence_features
from steadyslide.settings.sampling import Sampler

Probability = Callable[[Pixels], Floats]  # of any target, for each pixel of a stack of squares

_BLUEST_SHARE = 0.01
_BAYES_PIXELS = {"bayes-texture": 15_000, "bayes-colour": 1000}  # to learn from, as in the paper
_FARTHEST = 32  # pixels from the target; a field shows no more than this for sure
_MIN_FALSE_POSITIVE = 0.05
_NEAR_TARGET = 8  # pixels; a detection this near is a blurred hit, not a false one


@dataclass(frozen=True)
class Field:
    """Squares of one slide, stacked into one tall image."""

    pixels: Pixels
    labels: Pixels

    @cached_property
    def target(self) -> Mask:
        return is_target(self.labels)

    @cached_property
    def other(self) -> Mask:
        return np.asarray(~self.target & (self.labels != UNLABELLED))

    @cached_property
    def grey(self) -> Pixels:
        return np.asarray(cv2.cvtColor(self.pixels, cv2.COLOR_RGB2GRAY))


def sampling_weights(
    field: Field, sampler: Sampler, rng: np.random.Generator, first_model: Probability | None
) -> Mask | Floats:
    match sampler.pool:
        case "any":
            return field.target | field.other
        case "target":
            return field.target
        case "other":
            return field.other
        case "edge":
            return field.other & _near(field.target, sampler.reach)
        case "pale":
            return field.other & _pale(field.pixels)
        case "bayes-texture" | "bayes-colour":
            return _hard_for_bayes(field, sampler.pool, rng)
        case "false-positives" if first_model:
            probability = first_model(field.pixels)
            is_false = field.other & ~_near(field.target, _NEAR_TARGET)
            return probability * (is_false & (probability >= _MIN_FALSE_POSITIVE))
    return field.other & _near(_bluest(field.pixels), sampler.reach)


def blue_ratio(pixels: Pixels) -> Floats:
    """Chang et al., 2012."""
    red, green, blue = np.moveaxis(pixels.astype(np.float32), -1, 0)
    return np.asarray(100 * blue / (1 + red + green) * 256 / (1 + red + green + blue))


def _bluest(pixels: Pixels) -> Mask:
    ratio = blue_ratio(np.asarray(cv2.GaussianBlur(pixels, (0, 0), 2)))
    return np.asarray(ratio >= np.quantile(ratio[::3, ::3], 1 - _BLUEST_SHARE))


def _near(mask: Mask, reach: int) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), disc(2 * reach + 1))).view(bool)


def _pale(pixels: Pixels) -> Mask:
    """Return what holds less haematoxylin than Otsu's threshold."""
    amount = separate(optical_density(pixels), HAEMATOXYLIN, EOSIN)[0]
    _, dark = cv2.threshold(cv2.convertScaleAbs(amount.clip(0), alpha=128), 0, 1, cv2.THRESH_OTSU)
    return np.asarray(dark == 0)


def _hard_for_bayes(field: Field, pool: str, rng: np.random.Generator) -> Floats:
    """By texture: all errors, by confidence. By colour: false positives, the farthest first."""
    from sklearn.naive_bayes import GaussianNB

    classes = [np.flatnonzero(field.other), np.flatnonzero(field.target)]
    if not all(map(len, classes)):
        return np.zeros(field.labels.shape, np.float32)
    features: Any = field.pixels if pool == "bayes-colour" else co_occurrence_features(field.grey)
    features = features.reshape(field.labels.size, -1).astype(np.float32)
    taught = np.concatenate([rng.choice(pixels, _BAYES_PIXELS[pool] // 2) for pixels in classes])
    bayes = GaussianNB(var_smoothing=1e-4).fit(features[taught], field.target.flat[taught])
    odds = np.diff(bayes.predict_joint_log_proba(features)).reshape(field.labels.shape)
    if pool == "bayes-texture":
        wrong = (field.other & (odds > 0)) | (field.target & (odds < 0))
        return np.asarray(wrong * np.tanh(np.abs(odds) / 2), np.float32)
    distance = cv2.distanceTransform((~field.target).view(np.uint8), cv2.DIST_L2, 3)
    return np.asarray((field.other & (odds > 0)) * np.minimum(distance, _FARTHEST) ** 2)
