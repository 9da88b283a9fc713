"""One pass over a slide, block by block, that gathers all that the read-outs need."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby

import cv2
import numpy as np

from steadyslide.core.geometry import Box, Grid, Mask, MicronsPerPx, Pixels, Points
from steadyslide.core.jobs import in_threads
from steadyslide.core.progress import progress
from steadyslide.core.stains import WHITE
from steadyslide.data.labels.base import TARGET, UNLABELLED, Labels, Window
from steadyslide.data.tissue.mask import Tissue
from steadyslide.io.slides.slide import Slide
from steadyslide.readouts import compartments
from steadyslide.readouts.cells import CellFinder, detect_cells
from steadyslide.readouts.chart import CHART_UM, Chart
from steadyslide.readouts.chromogen import PER_DENSITY, Stains, unmix
from steadyslide.readouts.compartments import MEASURED, Compartment
from steadyslide.settings.readouts import Marker, MeasureSettings

BLOCK_SIDE = 1024
_HALO = 48  # more than the filters reach together


@dataclass(frozen=True)
class Tally:
    """Counts of pixels, which are µm², in a block or a slide."""

    areas: tuple[int, ...]  # by compartment
    positive: int = 0  # in the epithelium
    stained: int = 0
    like_eosin: int = 0


@dataclass(frozen=True)
class Survey:
    chart: Chart
    tally: Tally
    cells: Points  # in µm, from the top left
    cell_compartments: Pixels

    def area_mm2(self, compartment: Compartment) -> float:
        return self.tally.areas[compartment] / 1e6


@dataclass(frozen=True)
class _Block:
    box: Box
    layers: Pixels  # its part of the chart
    tally: Tally
    cells: Points  # rows of x, y and compartment


@dataclass(frozen=True)
class Surveyor:
    slide: Slide
    tissue: Tissue
    epithelium: Window
    marker: Marker
    settings: MeasureSettings
    excluded: Labels | None = None
    cell_map: CellFinder | None = None  # a model's, in place of the detector

    @property
    def grid(self) -> Grid:
        return self.slide.grid(MicronsPerPx(1))

    @property
    def white(self) -> Sequence[float]:
        return self.settings.stains.glass or self.tissue.glass_rgb or WHITE

    def survey(self, block_side: int = BLOCK_SIDE) -> Survey:
        chart = Chart(self.grid)
        boxes = list(self.grid.box.blocks(block_side // CHART_UM * CHART_UM))
        tallies, found = [], []
        with progress(self.slide.path.name, len(boxes)) as advance:
            for _, row in groupby(in_threads(self._examine, boxes), lambda block: block.box.y):
                layers = []
                for block in row:
                    layers.append(block.layers)
                    tallies.append(block.tally)
                    found.append(block.cells)
                    advance()
                chart.append(np.concatenate(layers, axis=2))
        cells = np.concatenate(found)
        cells = cells[np.lexsort(cells.T[:2])]
        tally = Tally(
            tuple(map(sum, zip(*(one.areas for one in tallies), strict=True))),
            sum(one.positive for one in tallies),
            sum(one.stained for one in tallies),
            sum(one.like_eosin for one in tallies),
        )
        return Survey(chart, tally, cells[:, :2], cells[:, 2].astype(np.uint8))

    def _examine(self, box: Box) -> _Block:
        charted = box.coarsened(CHART_UM)
        layers = np.zeros((2, charted.height, charted.width), np.uint8)
        if not self.tissue.touches(self.grid, box.expanded(_HALO)):
            layers[0] = Compartment.GLASS
            return _Block(box, layers, Tally((0,) * len(Compartment)), np.empty((0, 3)))
        whole = charted.refined(CHART_UM)
        area = whole.expanded(_HALO).clipped(self.grid.box)
        stains = unmix(self.slide.read(self.grid, area), self.white, self.settings.stains)
        core = box.within(area)
        codes = self._compartments(area, stains)[core]
        positive, centres = np.zeros((2, *codes.shape), bool)
        in_tissue = codes >= Compartment.EPITHELIUM
        if self.marker == "p16":
            is_brown = stains.brown(1)[core] >= self.settings.p16.min_dab * PER_DENSITY
            positive = is_brown & (codes == Compartment.EPITHELIUM)
        else:
            centres = self._cells(area, stains)[core] & in_tissue

        overhang = (0, whole.height - box.height), (0, whole.width - box.width)
        layers[0] = np.pad(codes, overhang, "edge")[2::CHART_UM, 2::CHART_UM]
        shares = np.pad(positive, overhang, "edge") * np.uint8(255)
        layers[1] = cv2.resize(shares, layers.shape[:0:-1], interpolation=cv2.INTER_AREA)
        stained = stains.stained[core] & in_tissue
        tally = Tally(
            tuple(_count(codes == code) * (code in MEASURED.values()) for code in Compartment),
            _count(positive),
            _count(stained),
            _count(stained & stains.like_eosin[core]),
        )
        y, x = np.nonzero(centres)
        return _Block(box, layers, tally, np.c_[x + box.x + 0.5, y + box.y + 0.5, codes[y, x]])

    def _compartments(self, area: Box, stains: Stains) -> Pixels:
        band_um = 0 if self.marker == "p16" else self.settings.cells.band_um
        wider = area.expanded(math.ceil(band_um))
        labels = self.epithelium(self.grid, wider)
        epithelium, inner = labels == TARGET, area.within(wider)
        band = compartments.within_band(epithelium, band_um) if band_um else epithelium
        excluded = (labels[inner] == UNLABELLED) | self._unreadable(area)
        if self.excluded:
            excluded |= self.excluded.window(self.grid, area) == TARGET
        epithelium = np.ascontiguousarray(epithelium[inner])
        off_tissue = ~self.tissue.window(self.grid, area)
        glass = compartments.find_glass(off_tissue, stains.darkness, epithelium)
        return compartments.assign(epithelium, band[inner], glass & ~excluded, excluded)

    def _unreadable(self, area: Box) -> Mask:
        """Return what failed to decode: it reads as glass, and would pass for a surface."""
        damaged = self.slide.unreadable_on(self.grid, area.expanded(2)).view(np.uint8)
        return np.asarray(cv2.dilate(damaged, np.ones((5, 5), np.uint8))[2:-2, 2:-2] > 0)

    def _cells(self, area: Box, stains: Stains) -> Mask:
        if self.cell_map is None:
            return detect_cells(stains, self.settings.cells)
        return self.cell_map(self.grid, area)


def _count(mask: Mask) -> int:
    return int(np.count_nonzero(mask))
