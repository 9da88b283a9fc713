"""A raster mask as outlines."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import shapely
from scipy.ndimage import find_objects

from steadyslide.core.geometry import Box, Grid, Mask
from steadyslide.core.outlines import trace_outlines
from steadyslide.io.annotations.masks import RasterMask
from steadyslide.io.annotations.shapes import Shape, refer
from steadyslide.io.slides.slide import Slide

_PIXELS_AT_ONCE = 2**21


def trace_mask(path: Path, slide: Slide) -> list[Shape]:
    """Return each region of each value but the background, with that value as its class."""
    mask = RasterMask(path)
    grid, values = mask.grid_on(slide), list(mask.counts)
    numbers = np.arange(1, len(values) + 1, dtype=np.int32) * np.not_equal(values, mask.background)

    def bands(box: Box) -> Iterator[Box]:
        rows = max(_PIXELS_AT_ONCE // box.width, 1)
        return (Box(box.x, y, box.width, rows).clipped(box) for y in range(box.y, box.bottom, rows))

    def pixels(number: int, box: Box) -> Iterator[Mask]:
        return (mask.window(grid, numbers, grid, band) == number for band in bands(box))

    # Each value is traced within its own bounds, since a mask may number thousands of objects.
    bounds: dict[int, Box] = {}
    for band in bands(grid.box):
        for number, found in enumerate(find_objects(mask.window(grid, numbers, grid, band)), 1):
            if found:
                rows, columns = found
                known = bounds.get(number, Box(columns.start, band.y + rows.start, 0, 0))
                left, right = min(known.x, columns.start), max(known.right, columns.stop)
                bounds[number] = Box(left, known.y, right - left, band.y + rows.stop - known.y)
    shapes = []
    for number, box in sorted(bounds.items()):
        first, *_ = names = mask.names(values[number - 1])
        colour, reference = first if first.startswith("#") else None, refer("value", names[-1])
        corner = grid.to_level0(np.array(box[:2], np.float64))
        for traced in trace_outlines(pixels(number, box), Grid(*box[2:], *grid.scale)):
            placed = shapely.transform(traced, corner.__add__)
            shapes += [Shape(area, names[-1], colour, reference=reference) for area in placed]
    return shapes
