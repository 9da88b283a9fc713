"""Simulated domains: another focus, scanner or stain, made from real images.

Nothing here is shared with the training distortions: the blur is a lens's disc and not a
Gaussian, the scanner turns hues, compresses and rescales, and the stain replaces eosin with DAB.
"""

from dataclasses import dataclass
from typing import Literal

import cv2
import numpy as np

from steadyslide.core.geometry import Box, Pixels
from steadyslide.core.stains import STAIN_MATRIX
from steadyslide.settings.evaluation import Stress

_DENSITY = -np.log(np.maximum(np.arange(256), 1) / 255).astype(np.float32)
_SHARPENING_UM = 1


@dataclass(frozen=True)
class Defocus:
    radius_um: float
    scale: float = 1

    def __call__(self, pixels: Pixels, box: Box, mpp: float) -> Pixels:
        radius = self.radius_um / mpp
        offsets = np.arange(-int(radius + 1), int(radius + 1) + 1)
        disc = np.clip(radius + 0.5 - np.hypot(offsets[:, None], offsets), 0, 1)
        return np.asarray(cv2.filter2D(pixels, -1, disc / disc.sum()))


@dataclass(frozen=True)
class Scanner:
    gamma: tuple[float, float, float]
    saturation: float
    jpeg_quality: int
    scale: float  # the scanner's true pixel size over its stated one
    # Real scanners differ in these two, which no normalisation of each channel cancels.
    hue_degrees: float = 0
    sharpening: float = 0  # of an unsharp mask; under 0, it softens

    def __call__(self, pixels: Pixels, box: Box, mpp: float) -> Pixels:
        about_grey, _ = cv2.Rodrigues(np.full(3, np.radians(self.hue_degrees) / np.sqrt(3)))
        tinted = cv2.transform(pixels, about_grey)
        blurred = cv2.GaussianBlur(tinted, (0, 0), _SHARPENING_UM / mpp)
        sharpened = cv2.addWeighted(tinted, 1 + self.sharpening, blurred, -self.sharpening, 0)
        curve = 255 * np.linspace(0, 1, 256)[:, None, None] ** np.array(self.gamma)
        toned = cv2.LUT(sharpened, curve.round().astype(np.uint8))
        fading = self.saturation * np.eye(3) + (1 - self.saturation) / 3
        bgr = cv2.transform(toned, fading[::-1].copy())
        _, jpeg = cv2.imencode(".jpg", bgr, [cv2.IMWRITE_JPEG_QUALITY, self.jpeg_quality])
        return np.asarray(cv2.imdecode(jpeg, cv2.IMREAD_COLOR_RGB))


@dataclass(frozen=True)
class Restain:
    eosin_left: float
    dab: float  # optical density of DAB in a patch, per unit of the tissue's own
    patch_um: float
    scale: float = 1

    def __call__(self, pixels: Pixels, box: Box, mpp: float) -> Pixels:
        amounts = cv2.transform(cv2.LUT(pixels, _DENSITY), np.linalg.inv(STAIN_MATRIX).T)
        haematoxylin, eosin, _ = cv2.split(np.maximum(amounts, 0))
        # Patches go by position on the slide, so they ignore both blocks and labels.
        waves = np.float32(np.pi * mpp / self.patch_um)
        y = np.arange(box.y, box.bottom, dtype=np.float32)[:, None] * waves
        x = np.arange(box.x, box.right, dtype=np.float32) * waves
        patches = np.clip(2 * np.sin(x + np.sin(0.7 * y)) * np.sin(y + np.sin(0.6 * x)), 0, 1)
        dab = self.dab * patches * np.minimum(haematoxylin + eosin, 1)
        density = cv2.transform(
            cv2.merge([haematoxylin, self.eosin_left * eosin, dab]), STAIN_MATRIX.T
        )
        return np.asarray(cv2.convertScaleAbs(cv2.exp(-density), alpha=255))


Simulation = Defocus | Scanner | Restain

# Validation chooses the run, so the test set is stressed in other ways than it is.
SIMULATIONS: dict[Literal["val", "test"], dict[Stress, tuple[Simulation, ...]]] = {
    "val": {
        "defocus": (Defocus(1.2), Defocus(2.5), Defocus(4)),
        "scanner": (
            Scanner((1.2, 1.1, 1.15), 1.15, 75, 0.98, 10, -0.4),
            Scanner((1.5, 1.25, 1.35), 0.7, 50, 0.96, -25, 0.7),
            Scanner((0.65, 0.5, 0.55), 0.5, 30, 0.92, 30, 2),
        ),
        "stain": (Restain(0.4, 0.4, 150), Restain(0.1, 0.7, 150), Restain(0, 1.3, 150)),
    },
    "test": {
        "defocus": (Defocus(1.5), Defocus(3), Defocus(4.5)),
        "scanner": (
            Scanner((0.8, 0.85, 0.9), 0.8, 70, 1.02, -10, 0.5),
            Scanner((0.6, 0.7, 0.8), 0.6, 40, 1.04, -20, 1),
            Scanner((0.45, 0.55, 0.7), 0.4, 20, 1.08, -30, 1.5),
        ),
        "stain": (Restain(0.5, 0.5, 100), Restain(0, 0.9, 100), Restain(0, 1.5, 100)),
    },
}
