"""The baseline that a network has to beat: the darker, the more likely the target."""

import cv2
import numpy as np

from steadyslide.core.geometry import Floats, Pixels
from steadyslide.models.bundle import Bundle
from steadyslide.models.card import ModelCard, Window
from steadyslide.settings.params import Params

_REGION_WINDOW, _OBJECT_WINDOW = 33, 5  # pixels: about a small tile, and part of a nucleus
_MIDDLE_GREY, _GREY_PER_LOGIT = 160, 40


class Darkness(Bundle):
    @classmethod
    def for_params(cls, params: Params) -> "Darkness":
        size = params.tile.size
        cell = size if params.task == "tiles" else 2
        is_small = params.task == "points" or params.evaluate.post_processing.split_um
        halo = _OBJECT_WINDOW if is_small else _REGION_WINDOW
        card = ModelCard(
            name="darkness",
            task=params.task,
            classes=params.labels.class_names,
            mpp=params.tile.mpp,
            window=Window(size=size, cell=cell, align=cell, halo=halo),
            background=params.tile.background,
            post_processing=params.evaluate.post_processing,
            onnx_sha256="",
        )
        return cls(card, b"")

    def logits(self, images: Pixels) -> Floats:
        """Darkness can't tell target classes apart, so they share its odds."""
        card, targets = self.card, len(self.card.classes) - 1
        count, height, width, _ = images.shape
        cells = (width // card.window.cell, height // card.window.cell)
        darkness = np.empty((count, cells[1], cells[0]), np.float32)
        for image, result in zip(images, darkness, strict=True):
            grey = cv2.cvtColor(image, cv2.COLOR_RGB2GRAY).astype(np.float32)
            if card.task != "tiles":
                grey = cv2.blur(grey, (card.window.halo, card.window.halo))
            result[:] = _MIDDLE_GREY - cv2.resize(grey, cells, interpolation=cv2.INTER_AREA)
        logits = darkness / _GREY_PER_LOGIT * card.calibration.slope + card.calibration.intercept
        return np.repeat(logits[..., None], targets, -1)
