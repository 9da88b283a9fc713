"""A model's probability and mask over a whole slide, in bounded memory."""

import math
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from steadyslide.core.geometry import Box, Grid, Mask, Pixels
from steadyslide.core.jobs import in_threads
from steadyslide.core.progress import progress
from steadyslide.core.raster import Raster
from steadyslide.data.labels.base import TARGET, Labels
from steadyslide.data.tissue.mask import Tissue
from steadyslide.inference.out_of_domain import out_of_domain
from steadyslide.inference.predict import Predictor
from steadyslide.inference.voting import Ballots, Vote, cast_ballots
from steadyslide.io.slides.slide import Slide
from steadyslide.models.bundle import Bundle
from steadyslide.models.card import ModelCard

# A tile's class is drawn on finer cells, so that the map ends close to where the slide does.
_TILE_MAP_CELL = 8
_ONE_THREADS_SIDE = 768


@dataclass(frozen=True)
class Segmentation:
    probability: Raster
    mask: Raster  # holds `mask_values`
    tissue_cells: int
    class_cells: NDArray[np.int64]  # by class
    points: NDArray[np.float64]  # level-0 x and y, class and probability, from the top down
    vote: Vote | None
    out_of_domain: str | None

    @property
    def grid(self) -> Grid:
        return self.mask.grid

    def window(self, grid: Grid, box: Box) -> Pixels:
        """Return TARGET or OTHER, as an annotation's truth does."""
        return (self.mask.window(grid, box) > 0) * np.uint8(TARGET)

    def point_window(self, grid: Grid, box: Box) -> Mask:
        """Mark the pixels that hold a point."""
        rows = self.points[:, 1].searchsorted(np.array([box.y, box.bottom]) * grid.scale_y)
        x, y = (self.points[slice(*rows), :2] / (grid.scale_x, grid.scale_y)).astype(int).T
        inside = (x >= box.x) & (x < box.right) & (y >= box.y) & (y < box.bottom)
        marked = np.zeros((box.height, box.width), bool)
        marked[y[inside] - box.y, x[inside] - box.x] = True
        return marked


class _Drawn(NamedTuple):
    layers: Pixels  # probability, class and tissue, on the map
    points: NDArray[np.float64]
    ballots: Ballots | int


def _shared_side(predictor: Predictor) -> int:
    """Return the side of a block; an image of few blocks gets even ones, to keep threads busy."""
    window, grid = predictor.bundle.card.window, predictor.grid
    longest = max(grid.width, grid.height)
    across = max(math.ceil(longest / window.block), 2 if longest > _ONE_THREADS_SIDE else 1)
    return math.ceil(longest / across / window.align) * window.align


def mask_values(card: ModelCard) -> Pixels:
    """Return each class's value in the mask: its number, but 255 for a lone target."""
    count = len(card.classes)
    return np.array([0, 255] if count == 2 else range(count), np.uint8)


def segment_slide(
    slide: Slide,
    tissue: Tissue,
    bundle: Bundle,
    roi: Labels | None = None,
    block_side: int | None = None,
) -> Segmentation:
    card = bundle.card
    predictor = Predictor(slide, tissue, bundle, slide.grid(card.mpp))
    cell = card.window.cell
    if card.task == "tiles":
        cell = max(side for side in range(1, _TILE_MAP_CELL + 1) if cell % side == 0)
    grid, repeat = predictor.grid.coarsened(cell), card.window.cell // cell
    values = mask_values(card)

    def draw(block: Box) -> tuple[Box, _Drawn | None]:
        place = block.refined(repeat).clipped(grid.box)
        wanted = roi.window(grid, place) == TARGET if roi else None
        if (wanted is not None and not wanted.any()) or not predictor.may_hold_tissue(block):
            return place, None
        result = predictor.predict(block)
        layers = np.stack([result.probability(), result.classes * values[1], result.tissue])
        if repeat > 1:
            layers = layers.repeat(repeat, 1).repeat(repeat, 2)[:, : place.height, : place.width]
        if wanted is not None:
            layers *= wanted
        inside = roi.window(predictor.cells, block) == TARGET if roi else True
        points = predictor.points(block, result, card.threshold, inside)
        voters = result.tissue & inside
        ballots = cast_ballots(predictor, block, result, voters) if card.post_processing.vote else 0
        return place, _Drawn(layers, points, ballots)

    probability, mask = Raster(grid), Raster(grid)
    tissue_cells, class_cells = 0, np.zeros(len(values), np.int64)
    found, ballots = [np.empty((0, 4))], np.zeros((2, len(values)))
    blocks = predictor.blocks(block_side or _shared_side(predictor))
    with progress(slide.path.name, len(blocks)) as advance:
        for place, drawn in in_threads(draw, blocks):
            layers: Any = drawn.layers if drawn else (0, 0)
            probability.paste(place, layers[0])
            mask.paste(place, layers[1])
            if drawn:
                tissue_cells += int(np.count_nonzero(layers[2]))
                class_cells[1:] += [np.count_nonzero(layers[1] == value) for value in values[1:]]
                found.append(drawn.points)
                ballots += drawn.ballots
            advance()
    points = np.concatenate(found)
    points = points[np.lexsort(points.T[:2])]
    vote, doubt = Vote.of(ballots), out_of_domain(predictor)
    return Segmentation(probability, mask, tissue_cells, class_cells, points, vote, doubt)
