"""Prediction block by block, for `segment` and evaluation alike.

A block is read with all the context that can sway it, so the result has no seams.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass

import cv2
import numpy as np

from steadyslide.geometry import Box, Floats, Grid, Mask, Pixels
from steadyslide.inference.bundle import Bundle, sigmoid
from steadyslide.inference.cleaning import clean, cleaning_reach
from steadyslide.slides.slide import Slide
from steadyslide.slides.tissue import Tissue
from steadyslide.tiles.labels import is_background

BLOCK_SIDE = 1536
_TILE_BATCH = 8  # larger batches fall out of the processor's cache

Alteration = Callable[[Pixels, Box, float], Pixels]


@dataclass(frozen=True)
class Prediction:
    """Arrays with one value per output cell of a block."""

    logits: Floats  # -inf where the network didn't run
    tissue: Mask
    mask: Mask

    def probability(self) -> Pixels:
        """Return 0 to 255, and 0 on glass."""
        return np.asarray(self.tissue * (255 * sigmoid(self.logits) + 0.5), np.uint8)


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

    def blocks(self, side: int = BLOCK_SIDE) -> list[Box]:
        """Return boxes of cells that cover the slide, each about `side` input pixels wide."""
        window = self.bundle.card.window
        aligned = max(side // window.align, 1) * window.align
        return list(self.cells.box.blocks(aligned // window.cell))

    def may_hold_tissue(self, block: Box) -> bool:
        card = self.bundle.card
        region = block.refined(card.window.cell)
        return card.background.rule == "thesis" or self.tissue.touches(self.grid, region)

    def read(self, box: Box) -> Pixels:
        return self._altered(self.slide.read(self.grid, box), box)

    def predict(self, block: Box) -> Prediction:
        card = self.bundle.card
        cell_um2 = (card.mpp * card.window.cell) ** 2
        area = block.grown(cleaning_reach(card.post_processing, cell_um2)).clipped(self.cells.box)
        logits = np.full((area.height, area.width), -np.inf, np.float32)
        tissue = np.zeros(logits.shape, bool)
        if self.may_hold_tissue(area):
            fill = self._fill_pixels if card.task == "pixels" else self._fill_tiles
            fill(area, logits, tissue)
            # The overview may show tissue where the level that was read is damaged.
            damaged = self.slide.unreadable_on(self.cells, area)
            logits[damaged], tissue[damaged] = -np.inf, False
        mask = clean((logits >= card.threshold_logit) & tissue, card.post_processing, cell_um2)
        core = block.within(area)
        return Prediction(logits[core], tissue[core], mask[core] & tissue[core])

    def _fill_pixels(self, area: Box, logits: Floats, tissue: Mask) -> None:
        window = self.bundle.card.window
        tissue[:] = self.tissue.window(self.cells, area)
        x, y, width, height = cv2.boundingRect(tissue.view(np.uint8))
        wanted = Box(area.x + x, area.y + y, width, height)
        if wanted.is_empty:
            return
        context = wanted.refined(window.cell).grown(window.halo).clipped(self.grid.box)
        context = context.coarsened(window.align).refined(window.align)
        inside = context.clipped(self.grid.box)
        pixels = self.read(inside)
        if inside != context:
            overhang = (0, context.bottom - inside.bottom), (0, context.right - inside.right)
            pixels = np.pad(pixels, (*overhang, (0, 0)), "edge")
        output = self.bundle.logits(pixels[None])[0]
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
                logits.flat[batch] = self.bundle.logits(tiles).ravel()

    def _altered(self, pixels: Pixels, box: Box) -> Pixels:
        return self.alter(pixels, box, self.bundle.card.mpp) if self.alter else pixels
