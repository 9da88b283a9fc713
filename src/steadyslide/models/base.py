"""What prediction needs of a model, be it a bundle or a baseline."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

from steadyslide.core.geometry import Floats, Pixels
from steadyslide.models.card import ModelCard


@dataclass(frozen=True, eq=False)
class Model(ABC):
    card: ModelCard

    @abstractmethod
    def raw_logits(self, images: Pixels) -> Floats:
        """Map RGB images (n, height, width, 3) to logits (n, rows, columns, targets)."""

    def logits(self, images: Pixels) -> Floats:
        calibration = self.card.calibration
        return self.raw_logits(images) * calibration.slope + calibration.intercept

    def with_card(self, **changes: object) -> Self:
        return replace(self, card=self.card.model_copy(update=changes))
