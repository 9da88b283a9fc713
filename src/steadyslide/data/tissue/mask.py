"""Where a slide has tissue, found on an overview."""

import math
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, replace

import cv2
import numpy as np
from numpy.typing import NDArray

from steadyslide.core.geometry import Box, Grid, Mask, Pixels
from steadyslide.core.morphology import dilate
from steadyslide.data.tissue.detection import OVERVIEW_MPP, detect_tissue
from steadyslide.io.slides.backends.base import unreadable
from steadyslide.io.slides.slide import Slide

MAX_OVERVIEW_PIXELS = 16_000_000
OVERVIEW_BLOCK = 512
# With no µm/px, a whole slide is taken for a 20× scan, and a small image for a reduced one.
BLIND_SCALES = (4.0, 16.0)
BLIND_OVERVIEW_SIDE = 1024


@dataclass(frozen=True, eq=False)
class Tissue:
    """`mask` and `overview` lie on `grid`; `extent` is level 0. Some images show no glass."""

    grid: Grid
    mask: Mask
    overview: Pixels
    glass_rgb: tuple[float, float, float] | None
    extent: Box
    artefacts: Mask  # removed although it isn't glass: ink, lines and specks
    ink: Mask

    def keeping(self, outlined: Callable[[Grid, Box], Mask] | None) -> "Tissue":
        """Restore what was taken for an artefact where the user outlined it. Glass stays glass."""
        if outlined is None:
            return self
        mask = self.mask.copy()
        # Twice as fine, so that an outline of one nucleus doesn't fall between the pixels.
        fine = Grid.spanning(self.extent, self.grid.scale_x / 2, self.grid.scale_y / 2)
        for block in self.grid.box.blocks(OVERVIEW_BLOCK):
            at = block.within(self.grid.box)
            if self.artefacts[at].any():
                near = dilate(outlined(fine, block.refined(2).expanded(2)), 2)[2:-2:2, 2:-2:2]
                mask[at] |= self.artefacts[at] & near
        return replace(self, mask=mask, artefacts=self.artefacts & ~mask)

    def window(self, grid: Grid, box: Box) -> Mask:
        """Return the mask at the pixel centres of any grid; False beyond the slide."""
        window = np.zeros((box.height, box.width), bool)
        inside, rows, columns = self._locate(grid, box)
        if not inside.is_empty:
            band = self.mask[rows[0] : rows[-1] + 1].take(columns, axis=1)
            window[inside.within(box)] = band[rows - rows[0]]
        return window

    def touches(self, grid: Grid, box: Box) -> bool:
        """Say whether any tissue lies among the box's pixel centres."""
        inside, rows, columns = self._locate(grid, box)
        return not inside.is_empty and bool(
            self.mask[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1].any()
        )

    def sample(self, grid: Grid, side: int, count: int) -> list[Box]:
        """Return squares from all over the tissue, among those that it covers best."""
        coarse = grid.coarsened(side)
        cover = cv2.resize(
            self.mask.view(np.uint8) * np.uint8(255),
            (coarse.width, coarse.height),
            interpolation=cv2.INTER_AREA,
        )
        covered = np.argwhere((cover >= 0.8 * cover.max()) & (cover > 0))
        picks = np.linspace(0, len(covered) - 1, min(len(covered), count)).round().astype(int)
        corners = np.minimum(covered[picks] * side, (grid.height - side, grid.width - side))
        return [Box(x, y, side, side).clipped(grid.box) for y, x in corners.clip(0).tolist()]

    def _locate(self, grid: Grid, box: Box) -> tuple[Box, NDArray[np.intp], NDArray[np.intp]]:
        inside = box.clipped(Grid.spanning(self.extent, grid.scale_x, grid.scale_y).box)
        columns, rows = grid.centres(inside, self.grid)
        return (
            inside,
            np.minimum(rows.astype(np.intp), self.grid.height - 1),
            np.minimum(columns.astype(np.intp), self.grid.width - 1),
        )


def find_tissue(slide: Slide) -> Tissue:
    grid, mpp = _overview_grid(slide)
    overview = np.empty((grid.height, grid.width, 3), np.uint8)

    def read(block: Box) -> None:
        overview[block.within(grid.box)] = slide.read(grid, block)

    with ThreadPoolExecutor(2) as pool:
        list(pool.map(read, grid.box.blocks(OVERVIEW_BLOCK)))
    if sum(box.width * box.height for box in slide.unreadable) == slide.width * slide.height:
        raise unreadable(slide.path, "none of its pixels can be decoded")
    mask, glass_rgb, artefacts, ink = detect_tissue(overview, mpp, min(grid.scale))
    return Tissue(grid, mask, overview, glass_rgb, slide.box, artefacts, ink)


def _overview_grid(slide: Slide) -> tuple[Grid, float]:
    """Return the grid to look at, and its µm/px as far as that is known."""
    if slide.mpp is None:
        scale = np.clip(max(slide.width, slide.height) / BLIND_OVERVIEW_SIDE, *BLIND_SCALES)
        mpp = OVERVIEW_MPP
        grid = Grid.spanning(slide.box, round(scale), round(scale))
    else:
        # A power of two meets a level of the pyramid, and needs no interpolation.
        finest = min(slide.mpp)
        mpp = finest * 2 ** max(round(math.log2(OVERVIEW_MPP / finest)), 0)
        grid = slide.grid(mpp)
    while grid.width * grid.height > MAX_OVERVIEW_PIXELS:
        grid, mpp = grid.coarsened(2), mpp * 2
    return grid, mpp
