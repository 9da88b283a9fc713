"""Prediction block by block, for `segment` and evaluation alike.

A block is read with all the context that can sway it, so the result has no seams.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from steadyslide.core.geometry import Box, Floats, Grid, Mask, Pixels
from steadyslide.core.logits import any_target, probabilities, sigmoid
from steadyslide.core.morphology import mirrored
from steadyslide.data.tissue.background import is_background
from steadyslide.data.tissue.mask import Tissue
from steadyslide.io.slides.slide import Slide
from steadyslide.models.bundle import Bundle
from steadyslide.tasks.decoding.cleaning import clean, cleaning_reach
from steadyslide.tasks.decoding.detection import candidates, detection_reach, disc_mean

_TILE_BATCH = 8  # larger batches fall out of the processor's cache
_NEVER = -15  # a logit

Alteration = Callable[[Pixels, Box, float], Pixels]


@dataclass(frozen=True)
class Prediction:
    """Arrays with one value per output cell of a block."""

    logits: Floats  # one for each target class; -inf where the network didn't run
    tissue: Mask
    classes: Pixels  # 0 is not a target
    peaks: Floats | None = None  # of a points model: a candidate's probability, and else 0

    def probability(self) -> Pixels:
        """Return that of the likeliest target class, from 0 to 255, and 0 on glass."""
        each = probabilities(self.logits)
        likeliest = each[..., 0] if each.shape[-1] == 1 else each.max(-1)
        return np.asarray(self.tissue * (255 * likeliest + 0.5), np.uint8)


@dataclass(frozen=True)
class Predictor:
    slide: Slide
    tissue: Tissue
    bundle: Bundle
    grid: Grid  # of the network's input
    alter: Alteration | None = None  # simulates a domain; tissue is judged before it

    @property
    def cells(self) -> Grid:
        return self.grid.coarsened(self.bundle.card.window.cell)

    def blocks(self, side: int | None = None) -> list[Box]:
        """Return boxes of cells that cover the slide, each a block or `side` input pixels wide."""
        window = self.bundle.card.window
        aligned = max((side or window.block) // window.align, 1) * window.align
        return list(self.cells.box.blocks(aligned // window.cell))

    def may_hold_tissue(self, block: Box) -> bool:
        card = self.bundle.card
        region = block.refined(card.window.cell)
        return card.background.rule == "thesis" or self.tissue.touches(self.grid, region)

    def read(self, box: Box) -> Pixels:
        return self._altered(self.slide.read(self.grid, box), box)

    def predict(self, block: Box) -> Prediction:
        card, is_points = self.bundle.card, self.bundle.card.task == "points"
        after = card.post_processing, card.cell_um
        reach = detection_reach(*after) if is_points else cleaning_reach(*after)
        area = block.expanded(reach).clipped(self.cells.box)
        logits = np.full((area.height, area.width, len(card.classes) - 1), -np.inf, np.float32)
        tissue = np.zeros(logits.shape[:2], bool)
        if self.may_hold_tissue(area):
            fill = self._fill_tiles if card.task == "tiles" else self._fill_pixels
            fill(area, logits, tissue)
        if self.slide.unreadable:
            # The overview may show tissue where the level that was read is damaged.
            damaged = self.slide.unreadable_on(self.cells, area)
            logits[damaged], tissue[damaged] = -np.inf, False
        core, peaks = block.within(area), None
        if is_points:
            strength = disc_mean(sigmoid(any_target(logits)) * tissue, *after) * tissue
            mask, peaks = (
                strength >= card.threshold,
                (strength * candidates(strength, *after))[core],
            )
        else:
            mask = clean((any_target(logits) >= card.threshold_logit) & tissue, *after)
        logits, tissue = logits[core], tissue[core]
        classes = (mask[core] & tissue).view(np.uint8)
        if logits.shape[-1] > 1:
            classes = classes * (logits.argmax(-1) + 1).astype(np.uint8)
        return Prediction(logits, tissue, classes, peaks)

    def points(
        self, block: Box, result: Prediction, least: float, within: Mask | bool = True
    ) -> NDArray[np.float64]:
        """Return level-0 x and y, class and probability of the candidates from `least` up."""
        if result.peaks is None:
            return np.empty((0, 4))
        rows, columns = at = np.nonzero((result.peaks > 0) & (result.peaks >= least) & within)
        x = np.minimum((block.x + columns + 0.5) * self.cells.scale_x, self.slide.width)
        y = np.minimum((block.y + rows + 0.5) * self.cells.scale_y, self.slide.height)
        return np.column_stack([x, y, result.logits[at].argmax(-1) + 1, result.peaks[at]])

    def _fill_pixels(self, area: Box, logits: Floats, tissue: Mask) -> None:
        window, white = self.bundle.card.window, self.bundle.card.post_processing.white
        tissue[:] = self.tissue.window(self.cells, area)
        x, y, width, height = cv2.boundingRect(tissue.view(np.uint8))
        wanted = Box(area.x + x, area.y + y, width, height)
        if wanted.is_empty:
            return
        context = wanted.refined(window.cell).expanded(window.halo).clipped(self.grid.box)
        context = context.coarsened(window.align).refined(window.align)
        fed = context.expanded(window.margin)
        inside = fed.clipped(self.grid.box)
        pixels = mirrored(self.read(inside), inside, fed)
        output = self.bundle.logits(pixels[None])[0]
        if white:
            grey = cv2.cvtColor(pixels[context.within(fed)], cv2.COLOR_RGB2GRAY)
            cells = cv2.resize(grey, output.shape[1::-1], interpolation=cv2.INTER_AREA)
            output[cells > 255 * white] = _NEVER
        logits[wanted.within(area)] = output[wanted.within(context.coarsened(window.cell))]

    def _fill_tiles(self, area: Box, logits: Floats, tissue: Mask) -> None:
        card = self.bundle.card
        region = area.refined(card.window.size)
        pixels, on_tissue = (
            self.slide.read(self.grid, region),
            self.tissue.window(self.grid, region),
        )
        places = [tile.within(region) for tile in region.blocks(card.window.size)]
        kept = [not is_background(pixels[at], on_tissue[at], card.background) for at in places]
        tissue.flat[:] = kept
        pixels = self._altered(pixels, region)
        numbers = np.flatnonzero(kept)
        for batch in np.array_split(numbers, math.ceil(len(numbers) / _TILE_BATCH) or 1):
            if len(batch):
                tiles = np.stack([pixels[places[number]] for number in batch])
                logits.reshape(len(places), -1)[batch] = self.bundle.logits(tiles)[:, 0, 0]

    def _altered(self, pixels: Pixels, box: Box) -> Pixels:
        return self.alter(pixels, box, self.bundle.card.mpp or 1) if self.alter else pixels
