"""Raster masks: classes by value, palette or colour, at any scale."""

import math
from collections import Counter
from collections.abc import Iterator
from functools import cached_property
from itertools import pairwise, product
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadyslide.core.errors import AnnotationError
from steadyslide.core.geometry import Box, Grid
from steadyslide.io.annotations.faults import naming_faults
from steadyslide.io.annotations.mask_files import Values, open_mask_file
from steadyslide.io.slides.slide import Slide

MAX_VALUES = 100_000

_COUNTED_AT_ONCE = 1 << 22


class RasterMask:
    def __init__(self, path: Path) -> None:
        self.path = path
        with naming_faults(path):
            self._file = file = open_mask_file(path)
        self.is_result = file.is_result
        self._across = math.ceil(file.width / file.block_width)

    @cached_property
    def counts(self) -> dict[int, int]:
        """The number of pixels of each value."""
        file = self._file
        whole, total = Box(0, 0, file.width, file.height), Counter[int]()
        corners = product(
            range(0, file.height, file.block_height), range(0, file.width, file.block_width)
        )
        previous, counted = None, Counter[int]()
        with naming_faults(self.path):
            for number, (y, x) in enumerate(corners):
                _, _, width, height = Box(x, y, file.block_width, file.block_height).clipped(whole)
                stored = file.fetch(number)
                if (stored, width, height) != previous:  # Most of a large mask is blank.
                    counted = _count(file.decode(stored)[:height, :width])
                    previous = stored, width, height
                total.update(counted)
                _require_few(total)
        return dict(sorted(total.items()))

    def names(self, value: int) -> list[str]:
        """Return what params may call a value: its colour, its number, or both in that order."""
        if self._file.is_colour and value:
            red, green, blue = rgb = value.to_bytes(4, "little")[:3]
            return [f"#{rgb.hex()}", *([str(red)] if red == green == blue else [])]
        palette = self._file.palette
        if palette is not None and 0 <= value < len(palette):
            return [f"#{palette[value].tobytes().hex()}", str(value)]
        return [str(value)]

    @cached_property
    def background(self) -> int:
        """The value that marks nothing: transparent, else black, else 0."""
        # An editor orders a palette as it likes, so its 0 can be the marked colour.
        empty = (value for value in self.counts if self.names(value)[0] in ("0", "#000000"))
        return next(empty, 0)

    def scale_on(self, slide: Slide) -> tuple[float, float]:
        """Return the level-0 size of a mask pixel, given that the mask spans the whole slide."""
        width, height, mpp = self._file.width, self._file.height, self._file.mpp
        stretch_x, stretch_y = slide.width / width, slide.height / height

        def fits(scale_x: float, scale_y: float) -> bool:
            return max(abs(slide.width / scale_x - width), abs(slide.height / scale_y - height)) < 1

        # Sizes are rounded, so a stated or a round scale is nearer the truth than their ratio.
        stated = [(mpp[0] / slide.mpp[0], mpp[1] / slide.mpp[1])] if mpp and slide.mpp else []
        ratio = stretch_x if width > height else stretch_y
        power, whole = 2.0 ** round(math.log2(ratio)), max(round(ratio), 1)
        exact = [(ratio, ratio)] if stretch_x == stretch_y else []
        for scale in [*stated, *exact, (power, power), (whole, whole)]:
            if fits(*scale):
                return scale
        # Square either in pixels or, where the slide's pixels are oblong, in micrometres.
        for oblong in (1, slide.mpp[0] / slide.mpp[1] if slide.mpp else 1):
            shared = (slide.width + slide.height / oblong) / (width + height)
            if fits(shared, shared * oblong):
                return stretch_x, stretch_y
        raise AnnotationError(
            f"{self.path} is {width} × {height} px, which is not the shape of {slide.path} "
            f"({slide.width} × {slide.height} px). A mask spans its whole slide, at any scale."
        )

    def grid_on(self, slide: Slide) -> Grid:
        return Grid(self._file.width, self._file.height, *self.scale_on(slide))

    def window(
        self, scale: tuple[float, float], table: NDArray[Any], grid: Grid, box: Box
    ) -> NDArray[Any]:
        """Look up the value under each pixel's centre; `table` is in the order of `counts`."""
        file = self._file
        columns = _under_centres(box.x, box.right, grid.scale_x / scale[0], file.width)
        rows = _under_centres(box.y, box.bottom, grid.scale_y / scale[1], file.height)
        known = np.array(list(self.counts))
        result = np.empty((box.height, box.width), table.dtype)
        with naming_faults(self.path):
            for (down, ys, block_rows), (across, xs, block_columns) in product(
                _by_block(rows, file.block_height), _by_block(columns, file.block_width)
            ):
                block = file.decode(file.fetch(down * self._across + across))
                values = block[block_rows].take(block_columns, axis=1)
                result[ys, xs] = table[known.searchsorted(values)]
        return result


def _count(block: Values) -> Counter[int]:
    counts = Counter[int]()
    for band in np.array_split(block, math.ceil(block.size / _COUNTED_AT_ONCE)):
        # Counting runs of equal values is far quicker than sorting pixels.
        flat = band.ravel()
        edges = np.flatnonzero(np.concatenate([[True], flat[1:] != flat[:-1], [True]]))
        values, runs = np.unique(flat[edges[:-1]], return_inverse=True)
        pixels = np.bincount(runs, np.diff(edges)).astype(np.int64)
        counts.update(dict(zip(values.tolist(), pixels.tolist(), strict=True)))
        _require_few(counts)
    return counts


def _require_few(counts: Counter[int]) -> None:
    if len(counts) > MAX_VALUES:
        raise ValueError(f"it has over {MAX_VALUES:,} values, and a mask has one for each class")


def _under_centres(start: int, stop: int, step: float, size: int) -> NDArray[np.intp]:
    return ((np.arange(start, stop) + 0.5) * step).astype(np.intp).clip(0, size - 1)


def _by_block(
    positions: NDArray[np.intp], side: int
) -> Iterator[tuple[int, slice, NDArray[np.intp]]]:
    """Split rising positions by block: its number, their place in the list, and in the block."""
    blocks, starts = np.unique(positions // side, return_index=True)
    for block, (start, stop) in zip(blocks, pairwise([*starts, len(positions)]), strict=True):
        yield int(block), slice(start, stop), positions[start:stop] % side
