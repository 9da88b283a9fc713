"""One class for each tile."""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import groupby
from typing import Any

import numpy as np
import shapely

from steadyslide.core.geometry import Box, Floats, Mask, Pixels
from steadyslide.core.outlines import Geometries
from steadyslide.data.labels.base import OTHER, UNLABELLED, Labels, LabelSource, is_target
from steadyslide.data.labels.regions import region_labels
from steadyslide.data.patches.examples import WholeTiles
from steadyslide.data.patches.layout import Layout
from steadyslide.data.tiles.cutting import Cutter
from steadyslide.data.tissue.background import is_background
from steadyslide.models.card import ModelCard, Window
from steadyslide.models.networks import NETWORKS
from steadyslide.models.networks.base import KerasModel
from steadyslide.settings.data import TileSettings
from steadyslide.settings.params import Params
from steadyslide.settings.sampling import TILE_POOLS
from steadyslide.settings.training import TrainSettings
from steadyslide.tasks.base import CLEANING_SETTINGS, Task
from steadyslide.tasks.prediction import Prediction, Predictor
from steadyslide.tasks.scoring import Accumulator
from steadyslide.tasks.segmentation import Segmentation

_BATCH = 8  # larger batches fall out of the processor's cache
_MAP_CELL = 8  # a tile's class is drawn on finer cells, so that the map ends near the slide's edge
# A simulated scanner shrinks an image, and one that was a single tile must still be scored.
_LEAST_OF_A_RESCALED_TILE = 0.8
# Whether a tile is a target, and whether it was called rightly.
_HIGHLIGHTS = {
    "true positive": (True, True),
    "true negative": (False, True),
    "false positive": (False, False),
    "false negative": (True, False),
}


def _tile_class(codes: Pixels, settings: TileSettings) -> int:
    """Return a target class only if all of the tile is that one, in training and evaluation."""
    target = np.count_nonzero(is_target(codes))
    if target == codes.size:
        return int(codes.min()) if codes.min() == codes.max() else UNLABELLED
    # What is unlabelled may hide the target, so it must be the lesser part.
    mostly_known = np.count_nonzero(codes == UNLABELLED) < codes.size / 2
    if not mostly_known or (target and settings.partly_covered == "ignore"):
        return UNLABELLED
    return OTHER if np.any(codes == OTHER) else UNLABELLED


class TileCutter(Cutter):
    def rejection(self, pixels: Pixels, tissue: Mask, is_whole: bool) -> str:
        if is_background(pixels, tissue, **dict(self.settings.background)):
            return "background"
        return "" if is_whole else "overhangs the slide"

    def label(self, labels: Pixels) -> tuple[int, str]:
        label = _tile_class(labels, self.settings)
        if label == UNLABELLED and self.has_labels:
            return label, "partly covered" if is_target(labels).any() else "unlabelled"
        return label, ""

    def stored(
        self, labels: Pixels, region: Box, classes: Pixels, kept: Mask
    ) -> tuple[Pixels, Pixels]:
        return np.empty(0, np.uint8), classes[kept]


class TileAccumulator(Accumulator):
    def labels(self, block: Box) -> Pixels:
        """Return the class of each tile; one that overhangs the grid has none."""
        grid, size = self.predictor.grid, self.predictor.card.window.size
        region, rescaled = block.refined(size), bool(self.predictor.alter)
        least = size**2 * (_LEAST_OF_A_RESCALED_TILE if rescaled else 1)
        codes = self.truth.window(grid, region)
        # A rescaled grid's last pixel may lie off the slide, and so be unlabelled.
        core = Box(0, 0, grid.width - rescaled, grid.height - rescaled)
        classes = np.full((block.height, block.width), UNLABELLED, np.uint8)
        for number, tile in enumerate(region.blocks(size)):
            if tile.clipped(grid.box).area >= least:
                own = codes[tile.clipped(core).within(region)]
                classes.flat[number] = _tile_class(own, self.tile)
        return classes

    def scored(self, prediction: Prediction, labels: Pixels) -> Mask:
        labelled = np.asarray(labels != UNLABELLED)
        # An image that is a single tile counts even if it was taken for glass.
        is_single = prediction.block == self.predictor.cells.box and labelled.sum() == 1
        return labelled if is_single else labelled & prediction.tissue


class TileTask(Task):
    key = unit = "tiles"
    summary = "One class for each tile"
    settings = CLEANING_SETTINGS | {"train.view", "tile.partly_covered"}
    drafts_by_folder = True
    cutter, examples, accumulator = TileCutter, WholeTiles, TileAccumulator
    metrics: tuple[str, ...] = ("auc", "f1", "balanced_accuracy")

    def labels(self, source: LabelSource) -> Labels:
        return region_labels(replace(source, tissue=None))

    def settings_error(self, params: Params, train: TrainSettings) -> str | None:
        if (train.patch or 0) > params.tile.size and train.view != "resize":
            return "a patch larger than tile.size needs view: resize"
        if any(sampler.pool not in TILE_POOLS for sampler in train.samplers):
            return f"task tiles has only the pools {', '.join(TILE_POOLS)}"
        return None

    def layout(self, tile: TileSettings, train: TrainSettings, targets: int) -> Layout:
        side = train.patch or tile.size if train.view == "split" else tile.size
        return Layout(targets, tile.resolution.pixel_um, 1, side, side, side)

    def build_network(self, layout: Layout, train: TrainSettings) -> KerasModel:
        return NETWORKS[train.network].classifier(layout, train)

    def baseline_window(self, params: Params) -> Window:
        size = params.tile.size
        return Window(size=size, cell=size, align=size, halo=1)

    def run(self, predictor: Predictor, area: Box, logits: Floats, tissue: Mask) -> None:
        card, grid = predictor.card, predictor.grid
        region, limits = area.refined(card.window.size), dict(card.background)
        pixels = predictor.slide.read(grid, region)
        on_tissue = predictor.tissue.window(grid, region)
        places = [tile.within(region) for tile in region.blocks(card.window.size)]
        tissue.flat[:] = [not is_background(pixels[at], on_tissue[at], **limits) for at in places]
        pixels, numbers = predictor.altered(pixels, region), np.flatnonzero(tissue)
        for batch in np.array_split(numbers, math.ceil(len(numbers) / _BATCH) or 1):
            if len(batch):
                tiles = np.stack([pixels[places[number]] for number in batch])
                logits.reshape(len(places), -1)[batch] = predictor.model.logits(tiles)[:, 0, 0]

    def input_side(self, card: ModelCard) -> int:
        return card.window.size

    def map_cell(self, card: ModelCard) -> int:
        return max(side for side in range(1, _MAP_CELL + 1) if card.window.cell % side == 0)

    def highlights(
        self, predictor: Predictor, prediction: Prediction, labels: Pixels
    ) -> Iterator[tuple[str, float, Box]]:
        """Yield the most confident tile of each kind."""
        card, block = predictor.card, prediction.block
        scored, is_right = prediction.tissue & (labels != UNLABELLED), prediction.classes == labels
        margin = np.abs(prediction.logits.max(-1) - card.threshold_logit)
        for title, (target, right) in _HIGHLIGHTS.items():
            if (of_kind := scored & (is_target(labels) == target) & (is_right == right)).any():
                confidence = np.where(of_kind, margin, -1)
                row, column = divmod(int(confidence.argmax()), block.width)
                tile = Box(block.x + column, block.y + row, 1, 1).refined(card.window.cell)
                yield title, confidence.max(), tile

    def outlines(self, result: Segmentation, value: int) -> Iterator[Geometries]:
        """Follow the cells' edges: a tile with a corner cut off is read back as partly covered."""
        boxes: list[Any] = []
        top = 0
        for row, alike in groupby((band == value).tobytes() for band in result.mask.bands(1)):
            bottom = top + sum(1 for _ in alike)
            edges: Any = np.flatnonzero(np.diff(np.frombuffer(row, np.int8), prepend=0, append=0))
            boxes.append(shapely.box(edges[::2], top, edges[1::2], bottom))
            top = bottom
        area = shapely.simplify(shapely.union_all(np.concatenate(boxes)), 0)
        yield shapely.get_parts(shapely.transform(area, result.grid.to_level0))
