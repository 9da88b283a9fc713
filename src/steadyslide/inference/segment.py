"""A model's probability and mask over a whole slide, in bounded memory."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from steadyslide.core.geometry import Box, Pixels
from steadyslide.core.jobs import in_threads
from steadyslide.core.progress import progress
from steadyslide.core.raster import Raster
from steadyslide.data.labels.base import TARGET, Labels
from steadyslide.data.tissue.mask import Tissue
from steadyslide.inference.out_of_domain import assess
from steadyslide.io.slides.slide import Slide
from steadyslide.models.base import Model
from steadyslide.tasks.prediction import Prediction, Predictor, Records
from steadyslide.tasks.segmentation import Segmentation, mask_values

_ONE_THREADS_SIDE = 768


def segment_slide(
    slide: Slide,
    tissue: Tissue,
    model: Model,
    roi: Labels | None = None,
    block_side: int | None = None,
    observe: Callable[[Prediction], object] | None = None,
) -> Segmentation:
    """`observe` is shown every block, row by row."""
    card, values = model.card, mask_values(model.card)
    predictor = Predictor(slide, tissue, model, slide.grid(card.mpp))
    cell = predictor.task.map_cell(card)
    grid, repeat = predictor.grid.coarsened(cell), card.window.cell // cell

    def draw(block: Box) -> tuple[Box, tuple[Pixels, Records, Prediction] | None]:
        """Return the block's place on the map, its probability, class and tissue, and records."""
        place = block.refined(repeat).clipped(grid.box)
        wanted = roi.window(grid, place) == TARGET if roi else None
        if (wanted is not None and not wanted.any()) or not (
            observe or predictor.may_hold_tissue(block)
        ):
            return place, None
        result = predictor.predict(block)
        layers = np.stack([result.probability(), result.classes * values[1], result.tissue])
        if repeat > 1:
            layers = layers.repeat(repeat, 1).repeat(repeat, 2)[:, : place.height, : place.width]
        if wanted is not None:
            layers *= wanted
        inside = roi.window(predictor.cells, block) == TARGET if roi else result.tissue
        return place, (layers, predictor.task.records(predictor, result, inside), result)

    probability, mask = Raster(grid), Raster(grid)
    tissue_cells, class_cells, found = 0, np.zeros(len(values), np.int64), []
    blocks = predictor.blocks(block_side or _shared_side(predictor))
    with progress(slide.path.name, len(blocks)) as advance:
        for place, drawn in in_threads(draw, blocks):
            layers: Any = drawn[0] if drawn else (0, 0)
            probability.paste(place, layers[0])
            mask.paste(place, layers[1])
            if drawn:
                tissue_cells += int(np.count_nonzero(layers[2]))
                class_cells[1:] += [np.count_nonzero(layers[1] == value) for value in values[1:]]
                found.append(drawn[1])
                if observe:
                    observe(drawn[2])
            advance()
    records = np.concatenate(found) if found else np.empty((0, 4))
    return Segmentation(
        card,
        (slide.width, slide.height),
        math.prod(slide.pixel_size(card.mpp)),
        probability,
        mask,
        tissue_cells,
        class_cells,
        records[np.lexsort(records.T[:2])],
        *assess(predictor),
    )


def _shared_side(predictor: Predictor) -> int:
    """Return the side of a block; an image of few blocks gets even ones, to keep threads busy."""
    window, grid = predictor.card.window, predictor.grid
    longest = max(grid.width, grid.height)
    across = max(math.ceil(longest / window.block), 2 if longest > _ONE_THREADS_SIDE else 1)
    return math.ceil(longest / across / window.align) * window.align
