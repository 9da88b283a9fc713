"""Pairs of images with a known map between them."""

import cv2
import numpy as np
from PIL import Image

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


def tissue(seed=0, size=(480, 400), stain=(110, 40, 130), section=0):
    """Return an oval with structure at every scale; the finest is each section's own."""
    width, height = size
    rngs = {n: np.random.default_rng([seed, n, section * (n < 5)]) for n in (3, 7, 16, 40)}
    octaves = (rng.random((height // n + 2, width // n + 2), np.float32) for n, rng in rngs.items())
    density = sum(cv2.resize(one, size, interpolation=cv2.INTER_CUBIC) for one in octaves) / 2 - 0.5
    y, x = np.mgrid[-1 : 1 : height * 1j, -1 : 1 : width * 1j]
    density = (density.clip(0, 1) * (np.hypot(x, y) < 0.95))[..., None]
    return (GLASS + density * np.subtract(stain, GLASS)).round().astype(np.uint8)


def waves(points, height=14, length=420):
    """Return where the pixels of `bent` come from."""
    return points + height * np.sin(2 * np.pi * np.asarray(points)[..., ::-1] / length)


def bent(rgb, **shape):
    centres = np.dstack(np.meshgrid(*map(np.arange, rgb.shape[1::-1]))) + 0.5
    sources = (waves(centres, **shape) - 0.5).astype(np.float32)
    return cv2.remap(rgb, sources, None, cv2.INTER_CUBIC, borderValue=GLASS)


def write_png(path, rgb):
    Image.fromarray(rgb).save(path, compress_level=0)
    return path
