"""One pass over a slide at 1 µm/px, block by block, that maps what a read-out detects."""

import math
from typing import NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from steadyslide.core.geometry import Box, Grid, Mask, MicronsPerPx, Pixels, Points
from steadyslide.core.jobs import in_threads
from steadyslide.core.morphology import dilate
from steadyslide.core.progress import progress
from steadyslide.core.raster import Raster
from steadyslide.data.labels.base import TARGET, UNLABELLED, Labels, Window
from steadyslide.data.tissue.mask import Tissue
from steadyslide.io.slides.slide import Slide
from steadyslide.readouts.compartments import Compartment, assign, find_glass, within_band
from steadyslide.readouts.readout import Readout
from steadyslide.readouts.slide_map import SlideMap
from steadyslide.readouts.sources import CellFinder
from steadyslide.readouts.stains import StainProfile, Stains, unmix

HALO = 48  # more than the filters reach together
_MAP_UM = 4


class _Block(NamedTuple):
    place: Box  # on the map
    compartments: Pixels | int = Compartment.GLASS
    positive_share: Pixels | int = 0
    counts: NDArray[np.int64] | int = 0  # all pixels and positive ones, by compartment
    cells: Points = np.empty((0, 3))


def map_slide(
    slide: Slide,
    tissue: Tissue,
    epithelium: Window,
    readout: Readout,
    profile: StainProfile,
    excluded: Labels | None = None,
    cell_finder: CellFinder | None = None,
    block_side: int = 1024,
) -> SlideMap:
    grid = slide.grid(MicronsPerPx(1.0))

    def compartments_in(area: Box, stains: Stains) -> Pixels:
        wider = area.expanded(math.ceil(readout.band))
        labels, inner = epithelium(grid, wider), area.within(wider)
        # What failed to decode reads as glass, and would pass for a surface.
        left_out = dilate(slide.unreadable_on(grid, area.expanded(2)), 2)[2:-2, 2:-2]
        left_out |= labels[inner] == UNLABELLED
        if excluded:
            left_out |= excluded.window(grid, area) == TARGET
        band, inside = within_band(labels == TARGET, readout.band)[inner], labels[inner] == TARGET
        glass = find_glass(~tissue.window(grid, area), stains.darkness, inside)
        return assign(inside, band, glass & ~left_out, left_out)

    def analyse(place: Box) -> _Block:
        whole = place.refined(_MAP_UM)
        box, area = whole.clipped(grid.box), whole.expanded(HALO).clipped(grid.box)
        if not tissue.touches(grid, area):
            return _Block(place)
        stains, core = unmix(slide.read(grid, area), profile), box.within(area)
        codes = compartments_in(area, stains)
        positive = cell_finder(grid, area) if cell_finder else readout.detect(stains, codes)
        codes, in_tissue = codes[core], codes[core] >= Compartment.EPITHELIUM.value
        positive = positive[core] & in_tissue
        y, x = np.nonzero(positive) if readout.counts_cells else np.empty((2, 0), int)
        overhang = (0, whole.height - box.height), (0, whole.width - box.width)
        shares = np.pad(positive, overhang, "edge") * np.uint8(255)
        return _Block(
            place,
            np.pad(codes, overhang, "edge")[2::_MAP_UM, 2::_MAP_UM],
            np.asarray(cv2.resize(shares, place[2:], interpolation=cv2.INTER_AREA)),
            np.array([_by_compartment(codes, mask) for mask in (in_tissue, positive)]),
            np.c_[x + box.x + 0.5, y + box.y + 0.5, codes[y, x]],
        )

    coarse = Grid.spanning(grid.box, _MAP_UM, _MAP_UM)
    codes, shares = Raster(coarse), Raster(coarse)
    counts, found = np.zeros((2, len(Compartment)), np.int64), []
    places = list(coarse.box.blocks(block_side // _MAP_UM))
    with progress(slide.path.name, len(places)) as advance:
        for block in in_threads(analyse, places):
            codes.paste(block.place, block.compartments)
            shares.paste(block.place, block.positive_share)
            counts += block.counts
            found.append(block.cells)
            advance()
    cells, (areas, positives) = np.concatenate(found), counts
    return SlideMap(grid, codes, shares, areas, positives, cells[np.lexsort(cells.T[:2])])


def _by_compartment(codes: Pixels, mask: Mask) -> list[int]:
    return [int(np.count_nonzero(mask & (codes == code.value))) for code in Compartment]
