"""Pictures of one slide's result: a field beside its truth, and tiles that were right and wrong."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from steadyslide.core.files import digest, drafting
from steadyslide.core.geometry import Box, Pixels
from steadyslide.data.labels.base import OTHER, UNLABELLED, Labels, is_target
from steadyslide.evaluation.judges import true_points
from steadyslide.inference.pictures import tinted, with_classes, with_points
from steadyslide.inference.predict import Prediction, Predictor

# Whether a tile is a target, and whether it was called rightly.
TILE_KINDS = {
    "true-positive": (True, True),
    "true-negative": (False, True),
    "false-positive": (False, False),
    "false-negative": (True, False),
}
_FIELD_SIDE = 480
_OPACITY = 0.45
_UNLABELLED_GREY = (110, 110, 110)


def example_folder(examples: Path, slide: str) -> Path:
    return examples / digest(slide)[:12]


@dataclass
class Gallery:
    """Keeps, of the blocks that it is shown, the best picture of each kind."""

    _best: dict[str, tuple[float, Pixels]] = field(default_factory=dict)

    def consider(
        self, predictor: Predictor, truth: Labels, block: Box, result: Prediction, labels: Pixels
    ) -> None:
        card, target = predictor.bundle.card, is_target(labels)
        cell = card.window.cell
        # The field is chosen by its truth alone, so that every run shows the same one.
        rarer_class = min(np.sum(target), np.sum((labels == OTHER) & result.tissue))
        merit = float(rarer_class + result.tissue.mean())
        if self._improves("image", merit):
            for name, picture in _field(predictor, truth, block, result, labels).items():
                self._best[name] = merit, picture
        if card.task == "tiles":
            scored = result.tissue & (labels != UNLABELLED)
            margin = np.abs(result.logits.max(-1) - card.threshold_logit)
            for name, (is_of_target, is_right) in TILE_KINDS.items():
                of_kind = (
                    scored & (target == is_of_target) & ((result.classes == labels) == is_right)
                )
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


def _field(
    predictor: Predictor, truth: Labels, block: Box, result: Prediction, labels: Pixels
) -> dict[str, Pixels]:
    card, cell = predictor.bundle.card, predictor.bundle.card.window.cell
    pixels = predictor.read(block.refined(cell).clipped(predictor.grid.box))
    height, width = pixels.shape[:2]
    shrink = max(width, height) / _FIELD_SIDE
    size = max(round(width / shrink), 1), max(round(height / shrink), 1)
    method = cv2.INTER_AREA if shrink > 1 else cv2.INTER_LINEAR
    image = np.asarray(cv2.resize(pixels, size, interpolation=method), np.uint8)
    rows, columns = (((np.arange(n) + 0.5) * shrink / cell).astype(int) for n in size[::-1])

    def enlarged(cells: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(cells.take(rows, 0, mode="clip").take(columns, 1, mode="clip"))

    def ringed(picture: Pixels, points: NDArray[np.float64]) -> Pixels:
        cells = points[:, :2] / (predictor.cells.scale_x, predictor.cells.scale_y) - block[:2]
        radius = card.post_processing.clear_um / card.cell_um * cell / shrink
        return with_points(picture, np.c_[cells * cell / shrink, points[:, 2]], radius)

    greyed = tinted(image, enlarged((labels == UNLABELLED) & result.tissue), _UNLABELLED_GREY, 0.6)
    if card.task == "points":
        true = ringed(greyed, true_points(predictor, truth, block, labels))
        found = ringed(image, predictor.points(block, result, card.threshold))
    else:
        true = with_classes(greyed, enlarged(labels), len(card.classes), _OPACITY)
        found = with_classes(image, enlarged(result.classes), len(card.classes), _OPACITY)
    return {"image": image, "truth": true, "prediction": found}
