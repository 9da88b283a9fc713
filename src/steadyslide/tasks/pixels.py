"""A mask: one class for every pixel."""

import cv2
import numpy as np

from steadyslide.core.geometry import Box, Floats, Mask, Microns, Pixels
from steadyslide.core.morphology import read_mirrored
from steadyslide.data.labels.base import GAP, GLASS, UNLABELLED, Labels, LabelSource, is_target
from steadyslide.data.labels.instances import gaps
from steadyslide.data.labels.regions import region_labels
from steadyslide.data.patches.crops import Crops
from steadyslide.data.patches.layout import Layout
from steadyslide.data.tiles.cutting import Cutter, as_tiles, count_codes
from steadyslide.models.card import Window
from steadyslide.models.networks import SEGMENTERS
from steadyslide.models.networks.base import KerasModel, Network
from steadyslide.settings.data import TileSettings
from steadyslide.settings.labels import MAX_CLASSES
from steadyslide.settings.params import Params
from steadyslide.settings.training import TrainSettings
from steadyslide.tasks.base import CLEANING_SETTINGS, Task
from steadyslide.tasks.prediction import Predictor

MAP_SETTINGS = frozenset(
    {"train.cell", "train.mpp", "train.scale_jitter", "train.drop_white", "post_processing.white"}
)
REGION_WINDOW, OBJECT_WINDOW = 33, 5  # pixels: about a small tile, and part of a nucleus
_MAX_ZOOM = 8
_NEVER = -15  # a logit


class PixelCutter(Cutter):
    def rejection(self, pixels: Pixels, tissue: Mask, is_whole: bool) -> str:
        return "" if tissue.any() else "background"

    def mark(self, labels: Pixels, tissue: Mask) -> None:
        if self.has_labels:  # target that lies off the tissue stays so, and is scored as missed
            labels[~tissue & ~is_target(labels)] = GLASS

    def label(self, labels: Pixels) -> tuple[int, str]:
        # Even without labels, a tile is its neighbours' context.
        counts = count_codes(labels)[: MAX_CLASSES + 1]
        return (int(counts.argmax()) if counts.any() else UNLABELLED), ""

    def stored(
        self, labels: Pixels, region: Box, classes: Pixels, kept: Mask
    ) -> tuple[Pixels, Pixels]:
        if self.settings.gap_um and is_target(labels).any():
            width = self.settings.resolution.pixels(Microns(self.settings.gap_um))
            labels[gaps(self.truth, self.grid, region, width) & (labels != UNLABELLED)] = GAP
        codes = as_tiles(labels, self.settings.size)[kept].ravel()
        return codes, codes


class PixelTask(Task):
    key = unit = "pixels"
    summary = "A mask"
    settings = MAP_SETTINGS | CLEANING_SETTINGS | {"tile.gap_um", "post_processing.split_um"}
    cutter, examples = PixelCutter, Crops
    prior = 0.0  # the logit that a network starts from

    def labels(self, source: LabelSource) -> Labels:
        return region_labels(source)

    def settings_error(self, params: Params, train: TrainSettings) -> str | None:
        tile = params.tile
        if train.network not in SEGMENTERS or train.turns == "minority":
            return f"pixels and points need network {', '.join(SEGMENTERS)}, and no minority turns"
        if tile.background.rule == "thesis":
            return "tile.background.rule: thesis tests whole tiles; use task tiles"
        if train.mpp and not (tile.mpp and 1 / _MAX_ZOOM <= train.mpp / tile.mpp <= _MAX_ZOOM):
            return f"mpp needs a tile.mpp within a factor of {_MAX_ZOOM}"
        return SEGMENTERS[train.network].segmenter_error(train, train.patch or tile.size)

    def network_settings(self, network: Network) -> frozenset[str]:
        return network.settings | network.segmenter_settings

    def layout(self, tile: TileSettings, train: TrainSettings, targets: int) -> Layout:
        mpp, geometry = tile.resolution.pixel_um, SEGMENTERS[train.network].geometry(train)
        own, side = train.mpp or mpp, train.patch or tile.size
        return Layout(targets, own, own / mpp, side, train.cell, **geometry)

    def build_network(self, layout: Layout, train: TrainSettings) -> KerasModel:
        return SEGMENTERS[train.network].segmenter(layout, train, self.prior)

    def baseline_window(self, params: Params) -> Window:
        halo = OBJECT_WINDOW if params.evaluate.post_processing.split_um else REGION_WINDOW
        return Window(size=params.tile.size, cell=2, align=2, halo=halo)

    def run(self, predictor: Predictor, area: Box, logits: Floats, tissue: Mask) -> None:
        window, white = predictor.card.window, predictor.card.post_processing.white
        tissue[:] = predictor.tissue.window(predictor.cells, area)
        x, y, width, height = cv2.boundingRect(tissue.view(np.uint8))
        wanted = Box(area.x + x, area.y + y, width, height)
        if wanted.is_empty:
            return
        context = wanted.refined(window.cell).expanded(window.halo).clipped(predictor.grid.box)
        context = context.coarsened(window.align).refined(window.align)
        fed = context.expanded(window.margin)
        pixels = read_mirrored(predictor.read, fed, predictor.grid.box)
        output = predictor.model.logits(pixels[None])[0]
        if white:
            grey = cv2.cvtColor(pixels[context.within(fed)], cv2.COLOR_RGB2GRAY)
            cells = cv2.resize(grey, output.shape[1::-1], interpolation=cv2.INTER_AREA)
            output[cells > 255 * white] = _NEVER
        logits[wanted.within(area)] = output[wanted.within(context.coarsened(window.cell))]
