"""What a block's pixels hold: DAB, haematoxylin, and pink that belongs to neither."""

import math
from dataclasses import dataclass

import cv2
import numpy as np

from steadyslide.core.geometry import Floats, Mask, Pixels
from steadyslide.core.stains import WHITE, optical_density, separate
from steadyslide.settings.readouts import StainSettings

PER_DENSITY = 100  # planes count hundredths of optical density
_MAX_PINK_PER_DAB = 0.4


@dataclass(frozen=True)
class StainProfile:
    """What holds for a whole slide."""

    settings: StainSettings  # with the slide's own white as `glass`
    nuclei: float = 0.5  # the darkness of a dark nucleus
    dab_leak: float = 0  # the DAB that a unit of its haematoxylin unmixes into
    shows_dab: bool = False
    clear_ratio: float = 2  # the DAB per unit of haematoxylin that no grey or purple reaches

    def is_clear(self, haematoxylin: Floats, dab: Floats, pink: Floats) -> Mask:
        return dab - np.maximum(pink, 0) / _MAX_PINK_PER_DAB >= self.clear_ratio * haematoxylin


@dataclass(frozen=True)
class Stains:
    darkness: Pixels  # the mean density of red, green and blue
    haematoxylin: Pixels
    dab: Pixels
    pink: Pixels
    profile: StainProfile

    def brown(self, sigma: float) -> Floats:
        """Return smoothed DAB, but 0 where it only leaks from a nucleus, from blood or from dirt.

        DAB over haematoxylin is nearly grey. That counts only on a slide that shows plain DAB too.
        """
        if self.profile.shows_dab:
            return self.warm(sigma, self.profile.dab_leak)
        blue, dab, pink = (blur(one, sigma) for one in (self.haematoxylin, self.dab, self.pink))
        is_mixed = dab >= self.profile.settings.min_dab_ratio * blue
        return dab * (is_mixed & self.profile.is_clear(blue, dab, pink))

    def warm(self, sigma: float, leak: float = 0) -> Floats:
        """Return smoothed DAB, but 0 where a pixel is blue or pink."""
        dab = blur(self.dab, sigma)
        dab *= dab >= (self.profile.settings.min_dab_ratio + leak) * blur(self.haematoxylin, sigma)
        dab *= _MAX_PINK_PER_DAB * dab >= blur(self.pink, sigma)
        return dab


def separated(rgb: Pixels, settings: StainSettings) -> list[Floats]:
    """Return darkness, haematoxylin, DAB and pink, as optical densities."""
    density = optical_density(rgb, settings.glass or WHITE)
    haematoxylin, dab, rest = separate(density, settings.haematoxylin, settings.dab)
    return [density.mean(axis=0), haematoxylin, dab, -rest]


def unmix(rgb: Pixels, profile: StainProfile) -> Stains:
    darkness, haematoxylin, dab, pink = (
        np.asarray(cv2.convertScaleAbs(np.maximum(plane, 0), alpha=PER_DENSITY), np.uint8)
        for plane in separated(rgb, profile.settings)
    )
    return Stains(darkness, haematoxylin, dab, pink, profile)


def blur(plane: Pixels, sigma: float) -> Floats:
    """Return a Gaussian blur that reaches 2.5 sigma."""
    # With weights in 256ths every sum fits a float32, so a pixel is the same in any block.
    kernel = np.round(256 * cv2.getGaussianKernel(2 * math.ceil(2.5 * sigma) + 1, sigma))
    kernel[len(kernel) // 2] += 256 - kernel.sum()
    return np.asarray(cv2.sepFilter2D(plane, cv2.CV_32F, kernel / 256, kernel / 256))
