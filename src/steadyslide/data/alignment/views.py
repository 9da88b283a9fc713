"""A slide's tissue, kept small in memory."""

from dataclasses import dataclass, replace

import cv2
import numpy as np

from steadyslide.core.geometry import Box, Grid, Mask, Pixels
from steadyslide.core.transforms import (
    Matrix,
    Transform,
    affine,
    apply,
    corners,
    enclosing,
    inverted,
    placement,
    zoom,
)
from steadyslide.data.alignment.warping import lies_in, warp_by
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.io.slides.slide import Slide

_MIN_SIDE, _READ_SIDE, _MAX_SIDE = 512, 1024, 2048
_MARGIN = 1 / 16  # of glass around the tissue, whose outline helps
_MIN_TISSUE_SHARE = 1 / 32
_NEAR_ENOUGH = 1.25  # a zoom that interpolation alone serves


@dataclass(frozen=True, eq=False)
class View:
    slide: Slide
    pixels: Pixels  # in colour or in grey
    to_level0: Matrix  # its pixels are square on the glass
    tissue_share: float

    @property
    def box(self) -> Box:
        return Box(0, 0, self.pixels.shape[1], self.pixels.shape[0])

    @property
    def longest_side(self) -> int:
        return max(self.box)

    @property
    def region(self) -> Box:
        """The level-0 box that it shows."""
        return enclosing(apply(self.to_level0, corners(self.box))).clipped(self.slide.box)

    @property
    def mpp(self) -> float | None:
        return self.slide.mpp[0] * float(self.to_level0[0, 0]) if self.slide.mpp else None

    @property
    def tissue_side(self) -> float:
        """The side of a square with the tissue's area."""
        return float(np.sqrt(self.box.area * self.tissue_share))

    def grid(self, scale: float) -> Grid:
        """Return the slide's grid of square pixels that have the area of `scale`² of its own."""
        pixel = np.diag(self.to_level0)[:2] / zoom(self.to_level0) * scale
        return Grid.spanning(self.slide.box, *pixel.tolist())

    def in_grey(self) -> "View":
        return replace(self, pixels=_grey(self.pixels))

    def downscaled(self, factor: float) -> "View":
        if factor <= 1:
            return self
        old = np.array(self.box[2:])
        new = np.maximum(np.rint(old / factor), 1).astype(int)
        pixels = np.asarray(
            cv2.resize(self.pixels, new.tolist(), interpolation=cv2.INTER_AREA), np.uint8
        )
        return replace(self, pixels=pixels, to_level0=self.to_level0 @ affine(np.diag(old / new)))

    def show(self, transform: Transform, grid: Grid, box: Box) -> tuple[Pixels, Mask]:
        """Return the slide on another's grid, and where it lies; from memory if that is sharp."""
        factor = zoom(transform.matrix @ placement(grid, box)) / zoom(self.to_level0)
        if factor < 1 / _NEAR_ENOUGH:
            rgb, inside = warp_by(transform, self.slide.bounds, self.slide, grid, box)
            return rgb if self.pixels.ndim == 3 else _grey(rgb), inside
        small = self.downscaled(factor) if factor > _NEAR_ENOUGH else self
        onto = Transform.of(inverted(small.to_level0) @ transform.matrix, transform.field)
        x, y = onto.on_raster(*grid.centres(box))
        columns, rows = (np.asarray(at - 0.5, np.float32) for at in (x, y))
        pixels = cv2.remap(small.pixels, columns, rows, cv2.INTER_CUBIC, None, cv2.BORDER_REPLICATE)
        return np.asarray(pixels), lies_in(small.box, x, y)


def view_tissue(slide: Slide) -> View:
    """Return the slide without its margin of glass."""
    if max(slide.width, slide.height) <= _MIN_SIDE:
        return _read(slide, slide.box, 1)
    tissue = find_tissue(slide)
    whole = tissue.grid.box
    box = Box(*cv2.boundingRect(tissue.mask.astype(np.uint8))) if tissue.mask.any() else whole
    side = max(box.width, box.height)
    margin = max(side * _MARGIN, (_MIN_SIDE / tissue.grid.scale_x - side) / 2)
    box = box.expanded(round(margin)).clipped(whole)
    share = max(float(tissue.mask[box.within(whole)].mean()), _MIN_TISSUE_SHARE)
    to_level0, side = placement(tissue.grid, box), max(box.width, box.height)
    if side < _MIN_SIDE:
        return _read(slide, enclosing(apply(placement(tissue.grid, whole), corners(box))), share)
    return View(slide, tissue.overview[box.within(whole)], to_level0, share).downscaled(
        side / _MAX_SIDE
    )


def _read(slide: Slide, region: Box, tissue_share: float) -> View:
    side = _READ_SIDE * max(slide.width, slide.height) // max(region.width, region.height)
    grid = slide.overview_grid(side)
    box = grid.covering(region).clipped(grid.box)
    return View(slide, slide.read(grid, box), placement(grid, box), tissue_share)


def _grey(rgb: Pixels) -> Pixels:
    return np.asarray(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), np.uint8)
