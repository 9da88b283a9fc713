"""An overview's colour, free of the lamp's cast and shading, and its texture."""

from dataclasses import dataclass

import cv2
import numpy as np

from steadyslide.core.geometry import Floats, Mask, Pixels
from steadyslide.core.morphology import darkest
from steadyslide.data.tissue.glass import Glass

# The spread of density between channels, as a share of the highest. Real coverslip edges give
# up to 0.09, and DAB with haematoxylin 0.21 and more.
MAX_GREY_TINT = 0.13
MAX_SAMPLES = 20_000
TEXTURE_STEPS = 8  # to a grey level

_DENSITY = -np.log(np.maximum(np.arange(256, dtype=np.float32), 4) / 255)


@dataclass(frozen=True)
class Appearance:
    balanced: Pixels  # glass is white
    low: Pixels  # its darkest channel
    grey: Pixels  # as scanned
    texture: Pixels
    noise: float

    @classmethod
    def of(cls, overview: Pixels, glass: Glass | None) -> "Appearance":
        """Texture is the mean distance from the local median, which edges and ramps don't raise."""
        balanced = overview
        if glass:
            balanced = np.asarray(cv2.divide(overview, glass.shading, scale=255), np.uint8)
        grey = np.asarray(cv2.cvtColor(overview, cv2.COLOR_RGB2GRAY), np.uint8)
        detail = cv2.absdiff(grey, cv2.medianBlur(grey, 3))
        texture = np.asarray(
            cv2.blur(cv2.convertScaleAbs(detail, alpha=TEXTURE_STEPS), (7, 7)), np.uint8
        )
        return cls(balanced, darkest(balanced), grey, texture, glass.noise if glass else 0)

    def smoother_than(self, grey_levels: float) -> Mask:
        return self.texture <= int(TEXTURE_STEPS * (grey_levels + self.noise))

    def sample(self, mask: Mask) -> Floats:
        """Return the optical densities of evenly spread pixels of a mask."""
        places = np.flatnonzero(mask)
        return density(self.balanced.reshape(-1, 3)[places[:: len(places) // MAX_SAMPLES + 1]])


def density(balanced: Pixels) -> Floats:
    return np.asarray(_DENSITY.take(balanced))


def is_grey(highest: Floats, lowest: Floats) -> Mask:
    """Judge colours by their highest and lowest density among the channels."""
    return np.asarray(highest - lowest < MAX_GREY_TINT * highest)


def lengths(densities: Floats) -> Floats:
    return np.asarray(np.sqrt(np.einsum("...i,...i", densities, densities)) + 1e-6)


def angles(densities: Floats, colour: Floats) -> Floats:
    """Return how far each colour lies from one, in degrees, however dense the two are."""
    cosines = densities @ colour / lengths(densities) / lengths(colour)
    return np.asarray(np.degrees(np.arccos(cosines.clip(-1, 1))))


def nearest_angle(densities: Floats, colour: Floats) -> float:
    """Return the angle to the nearest colour that is not rare among the densities."""
    return float(np.quantile(angles(densities, colour), 0.03)) if len(densities) else 90
