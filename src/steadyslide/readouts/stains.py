"""What a block's pixels hold: DAB, haematoxylin, and pink that belongs to neither."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from steadyslide.core.geometry import Floats, Mask, Pixels
from steadyslide.core.stains import WHITE, optical_density, separate
from steadyslide.settings.readouts import StainSettings

PER_DENSITY = 100  # planes count hundredths of optical density
_STAINED = 0.08 * PER_DENSITY
_MAX_PINK_PER_DAB = 0.4
_EOSIN_PINK_PER_DARKNESS = 0.35


@dataclass(frozen=True)
class Stains:
    darkness: Pixels  # the mean density of red, green and blue
    haematoxylin: Pixels
    dab: Pixels
    pink: Pixels
    min_dab_ratio: float

    def brown(self, sigma: float) -> Floats:
        """Return smoothed DAB, but 0 where it only leaks from a dark nucleus or from blood."""
        dab = blur(self.dab, sigma)
        dab *= dab >= self.min_dab_ratio * blur(self.haematoxylin, sigma)
        dab *= _MAX_PINK_PER_DAB * dab >= blur(self.pink, sigma)
        return dab

    @property
    def stained(self) -> Mask:
        return self.darkness >= _STAINED

    @property
    def like_eosin(self) -> Mask:
        return self.pink > np.float32(_EOSIN_PINK_PER_DARKNESS) * self.darkness


def unmix(rgb: Pixels, settings: StainSettings) -> Stains:
    density = optical_density(rgb, settings.glass or WHITE)
    haematoxylin, dab, rest = separate(density, settings.haematoxylin, settings.dab)
    planes = density.mean(axis=0), haematoxylin, dab, -rest
    darkness, haematoxylin8, dab8, pink = (
        np.asarray(cv2.convertScaleAbs(np.maximum(plane, 0), alpha=PER_DENSITY), np.uint8)
        for plane in planes
    )
    return Stains(darkness, haematoxylin8, dab8, pink, settings.min_dab_ratio)


def blur(plane: Pixels, sigma: float) -> Floats:
    """Return a Gaussian blur that reaches 2.5 sigma."""
    # With weights in 256ths every sum fits a float32, so a pixel is the same in any block.
    kernel = np.round(256 * cv2.getGaussianKernel(2 * math.ceil(2.5 * sigma) + 1, sigma))
    kernel[len(kernel) // 2] += 256 - kernel.sum()
    return np.asarray(cv2.sepFilter2D(plane, cv2.CV_32F, kernel / 256, kernel / 256))
