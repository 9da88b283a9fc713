"""Prediction block by block, for `segment` and evaluation alike.

A block is read with all the context that its receptive field reaches, so the result has no seams.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadyslide.core.geometry import Box, Floats, Grid, Mask, Pixels, Points
from steadyslide.core.logits import probabilities
from steadyslide.data.tissue.mask import Tissue
from steadyslide.io.slides.slide import Slide
from steadyslide.models.base import Model
from steadyslide.models.card import ModelCard
from steadyslide.tasks import task_of

if TYPE_CHECKING:
    from steadyslide.tasks.base import Task

Alteration = Callable[[Pixels, Box, float], Pixels]
Records = NDArray[np.float64]  # rows whose meaning is the task's, such as points


@dataclass(frozen=True)
class Prediction:
    """Arrays with one value for each cell of a block."""

    block: Box
    logits: Floats  # one for each target class; -inf where the network didn't run
    tissue: Mask
    classes: Pixels  # 0 is not a target
    peaks: Floats | None  # where a task detects: a candidate's probability, and else 0

    def probability(self) -> Pixels:
        """Return that of the likeliest target class, from 0 to 255, and 0 on glass."""
        each = probabilities(self.logits)
        likeliest = each[..., 0] if each.shape[-1] == 1 else each.max(-1)
        return np.asarray(self.tissue * (255 * likeliest + 0.5), np.uint8)


@dataclass(frozen=True)
class Predictor:
    slide: Slide
    tissue: Tissue
    model: Model
    grid: Grid  # of the network's input
    alter: Alteration | None = None  # simulates a domain; tissue is detected before it

    @property
    def card(self) -> ModelCard:
        return self.model.card

    @property
    def task(self) -> "Task":
        return task_of(self.card)

    @property
    def cells(self) -> Grid:
        return self.grid.coarsened(self.card.window.cell)

    def blocks(self, side: int | None = None) -> list[Box]:
        """Return boxes of cells that cover the slide, each a block or `side` input pixels wide."""
        window = self.card.window
        aligned = max((side or window.block) // window.align, 1) * window.align
        return list(self.cells.box.blocks(aligned // window.cell))

    def may_hold_tissue(self, block: Box) -> bool:
        region = block.refined(self.card.window.cell)
        return self.card.background.rule == "thesis" or self.tissue.touches(self.grid, region)

    def read(self, box: Box) -> Pixels:
        return self.altered(self.slide.read(self.grid, box), box)

    def altered(self, pixels: Pixels, box: Box) -> Pixels:
        return self.alter(pixels, box, self.card.resolution.pixel_um) if self.alter else pixels

    def predict(self, block: Box) -> Prediction:
        card, task = self.card, self.task
        area = block.expanded(task.reach(card)).clipped(self.cells.box)
        logits = np.full((area.height, area.width, len(card.classes) - 1), -np.inf, np.float32)
        tissue = np.zeros(logits.shape[:2], bool)
        if self.may_hold_tissue(area):
            task.run(self, area, logits, tissue)
        if self.slide.unreadable:
            # The overview may show tissue where the level that was read is damaged.
            damaged = self.slide.unreadable_on(self.cells, area)
            logits[damaged], tissue[damaged] = -np.inf, False
        core, (mask, peaks) = block.within(area), task.decode(card, logits, tissue)
        logits, tissue = logits[core], tissue[core]
        classes = (mask[core] & tissue).view(np.uint8)
        if logits.shape[-1] > 1:
            classes = classes * (logits.argmax(-1) + 1).astype(np.uint8)
        return Prediction(block, logits, tissue, classes, None if peaks is None else peaks[core])


class Canvas(NamedTuple):
    """A picture of part of a slide, to draw a model's result on."""

    image: Pixels
    card: ModelCard
    grid: Grid  # of the picture's pixels
    model_grid: Grid
    corner: Points | tuple[float, float] = (0, 0)  # on level 0
    opacity: float = 0.3
