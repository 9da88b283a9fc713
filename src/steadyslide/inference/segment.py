"""A model's probability and mask over a whole slide, in bounded memory."""

from dataclasses import dataclass
from itertools import groupby

import numpy as np

from steadyslide.annotations.truth import TARGET, Truth
from steadyslide.batch.jobs import in_threads
from steadyslide.batch.progress import progress
from steadyslide.geometry import Box, Grid, Pixels
from steadyslide.inference.bundle import Bundle
from steadyslide.inference.familiarity import out_of_domain
from steadyslide.inference.predict import BLOCK_SIDE, Predictor
from steadyslide.inference.raster import Raster
from steadyslide.slides.slide import Slide
from steadyslide.slides.tissue import Tissue

# A tile's class is drawn on finer cells, so that the map ends close to where the slide does.
_TILE_MAP_CELL = 8


@dataclass(frozen=True)
class Segmentation:
    probability: Raster
    mask: Raster  # 255 on the target
    tissue_cells: int
    target_cells: int
    out_of_domain: str | None

    @property
    def grid(self) -> Grid:
        return self.mask.grid

    def window(self, grid: Grid, box: Box) -> Pixels:
        """Return TARGET or OTHER, as an annotation's truth does."""
        return self.mask.window(grid, box) & np.uint8(TARGET)


def segment_slide(
    slide: Slide,
    tissue: Tissue,
    bundle: Bundle,
    roi: Truth | None = None,
    block_side: int = BLOCK_SIDE,
) -> Segmentation:
    card = bundle.card
    predictor = Predictor(slide, tissue, bundle, slide.grid(card.mpp))
    cell = card.window.cell if card.task == "pixels" else _TILE_MAP_CELL
    grid, repeat = predictor.grid.coarsened(cell), card.window.cell // cell

    def draw(block: Box) -> tuple[Box, Pixels | None]:
        """Return the block's place on the map, and its probability, mask and tissue there."""
        place = block.refined(repeat).clipped(grid.box)
        wanted = roi.window(grid, place) == TARGET if roi else np.True_
        if not wanted.any() or not predictor.may_hold_tissue(block):
            return place, None
        result = predictor.predict(block)
        layers = np.stack([result.probability(), result.mask * np.uint8(255), result.tissue])
        if repeat > 1:
            layers = layers.repeat(repeat, 1).repeat(repeat, 2)[:, : place.height, : place.width]
        return place, layers * wanted

    probability, mask = Raster(grid), Raster(grid)
    tissue_cells = target_cells = 0
    blocks = predictor.blocks(block_side)
    with progress(slide.path.name, len(blocks)) as advance:
        for _, row in groupby(in_threads(draw, blocks), lambda drawn: drawn[0].y):
            for place, layers in row:
                if place.x == 0:
                    band = np.zeros((2, place.height, grid.width), np.uint8)
                if layers is not None:
                    band[:, :, place.x : place.right] = layers[:2]
                    target_cells += int(np.count_nonzero(layers[1]))
                    tissue_cells += int(np.count_nonzero(layers[2]))
                advance()
            probability.append(band[0])
            mask.append(band[1])
    return Segmentation(probability, mask, tissue_cells, target_cells, out_of_domain(predictor))
