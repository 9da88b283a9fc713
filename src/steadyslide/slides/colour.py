"""Stored samples to 8-bit sRGB."""

import numpy as np

from steadyslide.geometry import Pixels


def over_white(rgba: Pixels) -> Pixels:
    alpha = rgba[..., 3:].astype(np.uint16)
    return (255 - ((255 - rgba[..., :3]) * alpha + 127) // 255).astype(np.uint8)
