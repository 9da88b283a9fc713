"""Pictures of a slide's result beside what it should agree with."""

import cv2
import numpy as np

from steadyslide.core.geometry import Mask, Pixels
from steadyslide.data.alignment.record import Alignment
from steadyslide.data.alignment.warping import warp
from steadyslide.data.labels.base import UNLABELLED, Labels
from steadyslide.evaluation.agreement import Scan
from steadyslide.inference.pictures import thumbnail
from steadyslide.tasks import task_of
from steadyslide.tasks.prediction import Canvas

# Okabe and Ito's, which colour-blind readers can tell apart.
COLOURS = {
    "both": (150, 150, 150),
    "lost": (0, 114, 178),
    "gained": (230, 159, 0),
    "other class": (204, 121, 167),
}
_SIDE = 480


def alone(scan: Scan) -> dict[str, Pixels]:
    canvas = _canvas(scan)
    return {"Image": canvas.image, "Result": _result(scan, canvas)}


def against_labels(scan: Scan, truth: Labels) -> dict[str, Pixels]:
    canvas = _canvas(scan)
    true, found = (
        window(canvas.grid, canvas.grid.box) for window in (truth.window, scan.result.classes)
    )
    return {
        "Labels": task_of(canvas.card).draw(canvas, true, truth.points),
        "Result": _result(scan, canvas),
        "Disagreement": _disagreement(canvas.image, true, found, true != UNLABELLED),
    }


def against_reference(reference: Scan, rescan: Scan, alignment: Alignment) -> dict[str, Pixels]:
    """The rescan is shown where its reference lies."""
    canvas = _canvas(reference)
    grid, task = canvas.grid, task_of(canvas.card)
    second, inside = rescan.classes_on(alignment, grid, grid.box)
    moved = canvas._replace(image=warp(alignment, rescan.slide, grid, grid.box)[0])
    found = rescan.detections
    points = (
        np.empty((0, 3)) if found is None else np.c_[alignment.to_fixed(found[:, 1:]), found[:, 0]]
    )
    return {
        f"Reference: {reference.entry.domain}": _result(reference, canvas),
        f"Rescan: {rescan.entry.domain}": task.draw(moved, second, points),
        "Disagreement": _disagreement(
            canvas.image, reference.result.classes(grid, grid.box), second, inside
        ),
    }


def _canvas(scan: Scan) -> Canvas:
    image, grid = thumbnail(scan.slide, scan.tissue, _SIDE)
    return Canvas(
        image, scan.result.card, grid, scan.slide.grid(scan.result.card.mpp), opacity=0.25
    )


def _result(scan: Scan, canvas: Canvas) -> Pixels:
    classes = scan.result.classes(canvas.grid, canvas.grid.box)
    return task_of(canvas.card).draw(canvas, classes, scan.result.records)


def _disagreement(image: Pixels, first: Pixels, second: Pixels, known: Mask) -> Pixels:
    picture = np.repeat(192 + cv2.cvtColor(image, cv2.COLOR_RGB2GRAY)[..., None] // 4, 3, 2)
    kinds = (
        (first == second) & (first > 0),
        (second == 0) & (first > 0),
        (first == 0) & (second > 0),
        (first != second) & (first > 0) & (second > 0),
    )
    for kind, colour in zip(kinds, COLOURS.values(), strict=True):
        picture[kind & known] = colour
    return np.asarray(picture, np.uint8)
