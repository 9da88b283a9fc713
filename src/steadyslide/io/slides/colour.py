"""Stored samples to 8-bit sRGB."""

import io
from functools import lru_cache
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageCms

from steadyslide.core.geometry import Pixels

Samples = NDArray[Any]

CAMERA_DEPTHS = (8, 10, 12, 14, 16)
# Converted at once, so that a large image needs little memory beyond itself.
CHUNK_PIXELS = 1 << 20


def full_scale(samples: Samples) -> float:
    """Return the value that means white: cameras store 10 to 14 bits in 16, and floats end at 1."""
    if samples.dtype == np.uint8:
        return 255
    peak = float(np.nan_to_num(samples.max()))
    if samples.dtype.kind == "f" and peak < 2:
        return 1
    return next((2.0**bits - 1 for bits in CAMERA_DEPTHS if peak < 2**bits), peak)


def to_rgb(samples: Samples, scale: float) -> Pixels:
    """Convert grey or RGB samples from 0 to `scale`, either of them with or without alpha."""
    height, width, channels = samples.shape
    if samples.dtype == np.uint8 and scale == 255 and channels == 3:
        return samples
    is_reusable = samples.dtype == np.uint8 and channels == 4 and samples.flags.writeable
    rgb = samples[..., :3] if is_reusable else np.empty((height, width, 3), np.uint8)
    rows = CHUNK_PIXELS // width + 1
    for y in range(0, height, rows):
        chunk = samples[y : y + rows]
        if chunk.dtype != np.uint8 or scale != 255:
            scaled = np.nan_to_num(chunk.astype(np.float32) * (255 / scale))
            chunk = np.rint(scaled).clip(0, 255).astype(np.uint8)
        if channels <= 2:
            chunk = chunk[..., [0, 0, 0, 1][: channels + 2]]
        rgb[y : y + rows] = chunk if channels % 2 else over_white(chunk)
    return rgb


def over_white(rgba: Pixels) -> Pixels:
    rgb = np.asarray(cv2.cvtColor(rgba, cv2.COLOR_RGBA2RGB), np.uint8)
    if cv2.extractChannel(rgba, 3).min() == 255:
        return rgb
    ink = (255 - rgb) * rgba[..., 3:].astype(np.uint16)
    return (255 - (ink + 127) // 255).astype(np.uint8)


class Profile:
    """An ICC conversion that remembers each colour: a slide has few, and LittleCMS is slow."""

    _OPAQUE_WHITE = 0xFFFFFFFF

    def __init__(self, transform: ImageCms.ImageCmsTransform) -> None:
        self._transform = transform
        # Packed RGBA by packed RGB; 0 is "not met yet". Pure white marks unscanned glass: it stays.
        self._table = np.zeros(1 << 24, "<u4")
        self._table[-1] = self._OPAQUE_WHITE

    def to_srgb(self, pixels: Pixels) -> Pixels:
        keys = cv2.cvtColor(pixels, cv2.COLOR_RGB2RGBA).view("<u4") & 0xFFFFFF
        packed = self._table.take(keys)
        if (is_new := packed == 0).any():
            new = keys[is_new]
            colours = Image.fromarray(new.view(np.uint8).reshape(1, -1, 4)[..., :3])
            converted = np.asarray(self._transform.apply(colours).convert("RGBA"))
            self._table[new] = packed[is_new] = converted.view("<u4").ravel()
        return np.asarray(cv2.cvtColor(packed.view(np.uint8), cv2.COLOR_RGBA2RGB), np.uint8)


@lru_cache(maxsize=2)
def load_profile(icc: bytes) -> Profile | None:
    """Return None for a profile that is sRGB already, or isn't for RGB; OSError if damaged."""
    source = ImageCms.ImageCmsProfile(io.BytesIO(icc))
    if source.profile.xcolor_space != "RGB ":
        return None
    srgb = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB"))
    intent = ImageCms.Intent(source.profile.rendering_intent)
    transform = ImageCms.ImageCmsTransform(source, srgb, "RGB", "RGB", intent)
    probe = np.mgrid[0:256:51, 0:256:51, 0:256:51].reshape(3, 1, -1).T.astype(np.uint8)
    change = cv2.absdiff(np.asarray(transform.apply(Image.fromarray(probe))), probe)
    return Profile(transform) if change.max() > 2 else None
