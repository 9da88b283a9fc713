"""Pairs of images with a known map between them."""

import cv2
import numpy as np

from tests.io.slides.made import GLASS


def similarity(degrees, zoom, mirrored, centre, size):
    """Return the 2 × 3 map that takes `centre` to the middle of an image of `size`."""
    cos, sin = np.cos(np.radians(degrees)), np.sin(np.radians(degrees))
    linear = zoom * np.array([[cos, -sin], [sin, cos]]) * (-1 if mirrored else 1, 1)
    return np.c_[linear, np.divide(size, 2) - linear @ centre]


def mapped(matrix, points):
    return np.asarray(points) @ matrix[:, :2].T + matrix[:, 2]


def transformed(rgb, matrix, size):
    # OpenCV counts from the first pixel's centre, slides from its corner.
    centred = np.c_[matrix[:, :2], mapped(matrix, (0.5, 0.5)) - 0.5]
    return cv2.warpAffine(rgb, centred, size, flags=cv2.INTER_CUBIC, borderValue=GLASS)
