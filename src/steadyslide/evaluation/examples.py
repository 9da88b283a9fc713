"""Pictures of one slide's result: a field beside its truth, and what its task highlights."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image

from steadyslide.core.drawing import tinted
from steadyslide.core.files import digest, drafting
from steadyslide.core.geometry import Grid, Pixels
from steadyslide.data.labels.base import OTHER, UNLABELLED, Labels, is_target
from steadyslide.tasks.prediction import Canvas, Prediction, Predictor

FIELD = ("image", "truth", "prediction")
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
        self, predictor: Predictor, truth: Labels, result: Prediction, labels: Pixels
    ) -> None:
        # The field is chosen by its truth alone, so that every run shows the same one.
        rarer_class = min(np.sum(is_target(labels)), np.sum((labels == OTHER) & result.tissue))
        priority = float(rarer_class + result.tissue.mean())
        if self._improves(FIELD[0], priority):
            for name, picture in zip(FIELD, _field(predictor, truth, result, labels), strict=True):
                self._best[name] = priority, picture
        for name, priority, box in predictor.task.highlights(predictor, result, labels):
            if self._improves(name, priority):
                self._best[name] = priority, predictor.read(box)

    def save(self, folder: Path) -> None:
        for name, (_, picture) in self._best.items():
            with drafting(folder / f"{name}.jpg") as draft:
                Image.fromarray(picture).save(draft, quality=80)

    def _improves(self, name: str, priority: float) -> bool:
        return name not in self._best or priority > self._best[name][0]


def _field(predictor: Predictor, truth: Labels, result: Prediction, labels: Pixels) -> list[Pixels]:
    card, task, grid = predictor.card, predictor.task, predictor.grid
    box = result.block.refined(card.window.cell).clipped(grid.box)
    shrink = max(box.width, box.height) / _FIELD_SIDE
    size = max(round(box.width / shrink), 1), max(round(box.height / shrink), 1)
    method = cv2.INTER_AREA if shrink > 1 else cv2.INTER_LINEAR
    image = np.asarray(cv2.resize(predictor.read(box), size, interpolation=method), np.uint8)
    own = Grid(*size, grid.scale_x * shrink, grid.scale_y * shrink)
    columns, rows = (centres.astype(int) for centres in own.centres(own.box, predictor.cells))

    def enlarged(cells: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(cells.take(rows, 0, mode="clip").take(columns, 1, mode="clip"))

    canvas = Canvas(image, card, own, grid, grid.to_level0(np.array(box[:2])), _OPACITY)
    greyed = tinted(image, enlarged((labels == UNLABELLED) & result.tissue), _UNLABELLED_GREY, 0.6)
    return [
        image,
        task.draw(canvas._replace(image=greyed), enlarged(labels), truth.points),
        task.draw(canvas, enlarged(result.classes), task.records(predictor, result, result.tissue)),
    ]
