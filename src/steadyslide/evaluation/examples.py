"""Pictures of one slide's result: a field beside its truth, and tiles that were right and wrong."""

from dataclasses import dataclass, field
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from steadyslide.annotations.truth import OTHER, TARGET, UNLABELLED
from steadyslide.files import digest, drafting
from steadyslide.geometry import Box, Mask, Pixels
from steadyslide.inference.pictures import tinted
from steadyslide.inference.predict import Prediction, Predictor

TILE_KINDS = {
    "true-positive": (TARGET, True),
    "true-negative": (OTHER, False),
    "false-positive": (OTHER, True),
    "false-negative": (TARGET, False),
}
_FIELD_SIDE = 480
_UNLABELLED_GREY = (110, 110, 110)


def example_folder(examples: Path, slide: str) -> Path:
    return examples / digest(slide)[:12]


@dataclass
class Gallery:
    """Keeps, of the blocks that it is shown, the best picture of each kind."""

    _best: dict[str, tuple[float, Pixels]] = field(default_factory=dict)

    def consider(
        self, predictor: Predictor, block: Box, result: Prediction, labels: Pixels
    ) -> None:
        cell = predictor.bundle.card.window.cell
        # The field is chosen by its truth alone, so that every run shows the same one.
        rarer_class = min(np.sum(labels == TARGET), np.sum((labels == OTHER) & result.tissue))
        merit = float(rarer_class + result.tissue.mean())
        if self._improves("image", merit):
            pixels = predictor.read(block.refined(cell).clipped(predictor.grid.box))
            for name, picture in _field(pixels, cell, labels, result).items():
                self._best[name] = merit, picture
        if predictor.bundle.card.task == "tiles":
            for name, (label, is_called) in TILE_KINDS.items():
                of_kind = result.tissue & (labels == label) & (result.mask == is_called)
                margin = np.abs(result.logits - predictor.bundle.card.threshold_logit)
                confidence = np.where(of_kind, margin, -1)
                if of_kind.any() and self._improves(name, confidence.max()):
                    row, column = divmod(int(confidence.argmax()), block.width)
                    tile = Box(block.x + column, block.y + row, 1, 1).refined(cell)
                    self._best[name] = confidence.max(), predictor.read(tile)

    def save(self, folder: Path) -> None:
        for name, (_, picture) in self._best.items():
            with drafting(folder / f"{name}.jpg") as draft:
                Image.fromarray(picture).save(draft, quality=80)

    def _improves(self, name: str, merit: float) -> bool:
        return name not in self._best or merit > self._best[name][0]


def _field(pixels: Pixels, cell: int, labels: Pixels, result: Prediction) -> dict[str, Pixels]:
    height, width = pixels.shape[:2]
    shrink = max(max(width, height) / _FIELD_SIDE, 1)
    size = max(round(width / shrink), 1), max(round(height / shrink), 1)
    image = np.asarray(cv2.resize(pixels, size, interpolation=cv2.INTER_AREA), np.uint8)
    rows, columns = (((np.arange(n) + 0.5) * shrink / cell).astype(int) for n in size[::-1])

    def enlarged(mask: Mask) -> Mask:
        return mask.take(rows, 0, mode="clip").take(columns, 1, mode="clip")

    greyed = tinted(image, enlarged((labels == UNLABELLED) & result.tissue), _UNLABELLED_GREY, 0.6)
    return {
        "image": image,
        "truth": tinted(greyed, enlarged(labels == TARGET), opacity=0.45),
        "prediction": tinted(image, enlarged(result.mask), opacity=0.45),
    }
