"""The baseline that a network has to beat: the darker, the more likely the target."""

import cv2
import numpy as np

from steadyslide.core.geometry import Floats, Pixels
from steadyslide.models.base import Model

_MIDDLE_GREY, _GREY_PER_LOGIT = 160, 40


class Darkness(Model):
    """Averages over a square as wide as the window's halo, and then over each cell."""

    def raw_logits(self, images: Pixels) -> Floats:
        window = self.card.window
        count, height, width, _ = images.shape
        cells = (width // window.cell, height // window.cell)
        darkness = np.empty((count, cells[1], cells[0]), np.float32)
        for image, result in zip(images, darkness, strict=True):
            grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
            grey = cv2.blur(grey, (window.halo, window.halo))
            result[:] = _MIDDLE_GREY - cv2.resize(grey, cells, interpolation=cv2.INTER_AREA)
        # It can't tell target classes apart, so they share its odds.
        return np.repeat(darkness[..., None] / _GREY_PER_LOGIT, len(self.card.classes) - 1, -1)
