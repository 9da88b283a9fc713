"""Copies of a window as another scanner or laboratory might show it."""

from typing import Any

import cv2
import numpy as np

from steadyslide.core.geometry import Pixels
from steadyslide.core.stains import restained

_MAX_BLUR_UM = 1.6


def distorted(pixels: Pixels, mpp: float, number: int) -> Pixels:
    """Scanners differ most in sharpness and saturation, so successive copies alternate them."""
    rng = np.random.default_rng(number)
    image: Any = restained(pixels, *np.exp(rng.uniform(-0.5, 0.5, 2))).astype(np.float32) / 255
    image **= np.exp(rng.uniform(-0.35, 0.35) + rng.uniform(-0.15, 0.15, 3), dtype=np.float32)
    saturation = rng.uniform(0.45, 1) if number // 2 % 2 else rng.uniform(1, 1.5)
    image = cv2.transform(image, saturation * np.eye(3) + (1 - saturation) / 3)
    image *= np.exp(rng.uniform(-0.1, 0.03) + rng.uniform(-0.04, 0.04, 3), dtype=np.float32)
    blurred = cv2.GaussianBlur(image, (0, 0), rng.uniform(0.3, 1) * _MAX_BLUR_UM / mpp)
    image = blurred if number % 2 else image + rng.uniform(0, 1.2) * (image - blurred)
    image += rng.uniform(0, 0.015) * rng.standard_normal(image.shape, np.float32)
    return np.asarray(np.rint(255 * image.clip(0, 1)), np.uint8)
