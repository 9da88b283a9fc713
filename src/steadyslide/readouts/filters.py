"""Filters on 8-bit planes whose results are exact, and so the same in any block."""

import math

import cv2
import numpy as np

from steadyslide.core.geometry import Floats, Pixels


def blur(plane: Pixels, sigma: float) -> Floats:
    """Return a Gaussian blur that reaches 2.5 sigma."""
    # With weights in 256ths every sum fits a float32, so the order of adding doesn't matter.
    kernel = np.round(256 * cv2.getGaussianKernel(2 * math.ceil(2.5 * sigma) + 1, sigma))
    kernel[len(kernel) // 2] += 256 - kernel.sum()
    return np.asarray(cv2.sepFilter2D(plane, cv2.CV_32F, kernel / 256, kernel / 256))
