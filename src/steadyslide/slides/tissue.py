"""Where a slide has tissue, found on an overview."""

from dataclasses import dataclass

import numpy as np

from steadyslide.geometry import Box, Grid, Mask, Pixels
from steadyslide.slides.pyramid import covering_grid
from steadyslide.slides.slide import Slide


@dataclass(frozen=True, eq=False)
class Tissue:
    grid: Grid
    mask: Mask
    overview: Pixels
    glass_rgb: tuple[float, float, float] | None
    extent: Box

    def window(self, grid: Grid, box: Box) -> Mask:
        window = np.zeros((box.height, box.width), bool)
        inside = box.clipped(covering_grid(self.extent, grid.scale_x, grid.scale_y).box)
        rows = (
            (np.arange(inside.y, inside.bottom) + 0.5) * grid.scale_y / self.grid.scale_y
        ).astype(int)
        columns = (
            (np.arange(inside.x, inside.right) + 0.5) * grid.scale_x / self.grid.scale_x
        ).astype(int)
        if not inside.is_empty:
            window[inside.within(box)] = self.mask.take(rows, 0, mode="clip").take(
                columns, 1, mode="clip"
            )
        return window

    def touches(self, grid: Grid, box: Box) -> bool:
        return bool(self.window(grid, box).any())


def find_tissue(slide: Slide) -> Tissue:
    grid = slide.grid(8.0) if slide.mpp else slide.overview_grid(1024)
    overview = slide.read(grid, grid.box)
    mask = overview.min(axis=2) < 225
    red, green, blue = np.median(overview[~mask], axis=0) if not mask.all() else (0, 0, 0)
    return Tissue(
        grid, mask, overview, (float(red), float(green), float(blue)) if red else None, slide.box
    )
