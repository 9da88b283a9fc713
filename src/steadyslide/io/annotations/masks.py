"""Raster masks: classes by value, palette or colour, at any scale."""

import math
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from functools import cached_property, lru_cache
from itertools import pairwise, product
from pathlib import Path
from typing import Any, NoReturn
from weakref import finalize

import numpy as np
from numpy.typing import NDArray
from tifffile import COMPRESSION

from steadyslide.core.errors import AnnotationError
from steadyslide.core.geometry import Box, Grid, Points
from steadyslide.io.annotations.faults import naming_faults
from steadyslide.io.annotations.shapes import Annotation, AnnotationFormat
from steadyslide.io.slides.backends.base import require_decodable_size, starts_with, tiles_under
from steadyslide.io.slides.backends.image import BMP, GIF, PNG, open_header
from steadyslide.io.slides.backends.tiff_image import (
    SIGNATURES,
    TiffImage,
    open_tiff_file,
    tagged_mpp,
)
from steadyslide.io.slides.slide import Slide

# A colour is the bytes R, G, B and 255, lowest first. What is transparent is 0.
Values = NDArray[np.integer[Any]]

MAX_VALUES = 100_000

_COUNTED_AT_ONCE = 1 << 22
_CACHED_PIXELS = 32 << 20


class RasterMask:
    """A TIFF is read tile by tile, so that a huge one is never decoded whole."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.is_result = False  # written by `segment`
        self._mpp: tuple[float, float] | None = None
        with naming_faults(path):
            (self._open_tiff if starts_with(path, *SIGNATURES) else self._open_plain)()

    def _open_tiff(self) -> None:
        finalize(self, (resources := ExitStack()).close)
        tiff = open_tiff_file(self.path, resources)
        page = tiff.pages.first
        if page.compression in (COMPRESSION.JPEG, COMPRESSION.OJPEG):
            raise ValueError("JPEG compression has changed its values, and a mask must be lossless")
        image = TiffImage(self.path, [page])
        if page.samplesperpixel > 4 or tiff.series[0].size > image.box.area * page.samplesperpixel:
            raise ValueError("it is a stack of images, and a mask is one image")
        # Most of a large mask is blank, and tiles with equal bytes are decoded once.
        cache = lru_cache(_CACHED_PIXELS // math.prod(image.tile_size) + 1)
        decode = cache(lambda encoded: _to_values(image.decode(encoded)))
        self._values: Callable[[Box], Values] = lambda tile: decode(image.fetch(tile))
        self._box, self._tile_size, self._mpp = image.box, image.tile_size, tagged_mpp(page)
        self._palette = None if page.colormap is None else (page.colormap.T >> 8).astype(np.uint8)
        self._is_colour = page.samplesperpixel > 2
        self.is_result = page.software.lower().startswith("steadyslide")

    def _open_plain(self) -> None:
        with open_header(self.path) as image:
            pixel_bytes = 1 if image.mode in ("1", "L", "P") else 4
            require_decodable_size(self.path, *image.size, pixel_bytes)
            values = _to_values(np.atleast_3d(np.asarray(image)))
            colours = image.getpalette() if image.mode == "P" else None
        self._values = lambda _: values
        self._box, self._tile_size = Box(0, 0, *image.size), image.size
        self._palette = np.array(colours, np.uint8).reshape(-1, 3) if colours else None
        self._is_colour = len(image.getbands()) > 2

    @cached_property
    def counts(self) -> dict[int, int]:
        """The number of pixels of each value."""
        total, previous = Counter[int](), None
        with naming_faults(self.path):
            for tile in tiles_under(self._box, self._tile_size, self._box):
                if (values := self._values(tile)) is not previous:
                    previous, counted = values, _count(values)
                total.update(counted)
                _require_few(total)
        return dict(sorted(total.items()))

    def names(self, value: int) -> list[str]:
        """Return what params may call a value: its colour, its number, or both in that order."""
        if self._is_colour and value:
            red, green, blue = rgb = value.to_bytes(4, "little")[:3]
            return [f"#{rgb.hex()}", *([str(red)] if red == green == blue else [])]
        if self._palette is not None and 0 <= value < len(self._palette):
            return [f"#{self._palette[value].tobytes().hex()}", str(value)]
        return [str(value)]

    @cached_property
    def background(self) -> int:
        """The value that marks nothing: transparent, else black, else 0."""
        # An editor orders a palette as it likes, so its 0 can be the marked colour.
        empty = (value for value in self.counts if self.names(value)[0] in ("0", "#000000"))
        return next(empty, 0)

    def grid_on(self, slide: Slide) -> Grid:
        """Return the mask's pixels as a grid, given that it spans the whole slide."""
        (_, _, width, height), mpp = self._box, self._mpp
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
                return Grid(width, height, *scale)
        # Square either in pixels or, where the slide's pixels are oblong, in micrometres.
        for oblong in (1, slide.mpp[0] / slide.mpp[1] if slide.mpp else 1):
            shared = (slide.width + slide.height / oblong) / (width + height)
            if fits(shared, shared * oblong):
                return Grid(width, height, stretch_x, stretch_y)
        raise AnnotationError(
            f"{self.path} is {width} × {height} px, which is not the shape of {slide.path} "
            f"({slide.width} × {slide.height} px). A mask spans its whole slide, at any scale."
        )

    def window(self, own: Grid, table: NDArray[Any], grid: Grid, box: Box) -> NDArray[Any]:
        """Look up the value under each pixel's centre; `table` is in the order of `counts`."""
        (xs, ys), (width, height) = grid.centres(box, own), self._tile_size
        known = np.array(list(self.counts))
        result = np.empty((box.height, box.width), table.dtype)
        with naming_faults(self.path):
            for (y, rows, tile_rows), (x, columns, tile_columns) in product(
                _by_tile(ys, own.height, height), _by_tile(xs, own.width, width)
            ):
                tile = self._values(Box(x, y, width, height).clipped(self._box))
                values = tile[tile_rows].take(tile_columns, axis=1)
                result[rows, columns] = table[known.searchsorted(values)]
        return result


def _to_values(samples: NDArray[Any]) -> Values:
    """Return (rows, columns, channels) as one number a pixel."""
    if samples.dtype.kind in "bf":
        with np.errstate(invalid="ignore"):
            whole = samples.astype(np.uint8 if samples.dtype.kind == "b" else np.int32)
        if not np.array_equal(whole, samples):
            raise ValueError("its values are not whole numbers, so they name no classes")
        samples = whole
    channels, values = samples.shape[-1], samples[..., 0]
    if channels > 2:
        if samples.dtype != np.uint8:
            raise ValueError("a mask of colours must have 8 bits in each channel")
        opaque = np.full((*values.shape, 4), 255, np.uint8)
        opaque[..., :3] = samples[..., :3]
        values = opaque.view("<u4")[..., 0]
    return values * (samples[..., -1] > 0) if channels in (2, 4) else values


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


def _by_tile(centres: Points, size: int, side: int) -> Iterator[tuple[int, slice, Values]]:
    """Split rising positions by tile: where it starts, their place in the list, and in the tile."""
    positions = centres.astype(np.intp).clip(0, size - 1)
    tiles, starts = np.unique(positions // side, return_index=True)
    for tile, (start, stop) in zip(tiles, pairwise([*starts, len(positions)]), strict=True):
        yield int(tile) * side, slice(start, stop), positions[start:stop] % side


def _refuse(annotation: Annotation) -> NoReturn:
    raise AnnotationError(f"{annotation.path} is an image. Give a file of outlines or points.")


FORMAT = AnnotationFormat(
    "mask",
    "Mask image",
    (".png", ".tif", ".tiff", ".bmp"),
    lambda _, head: head.startswith((PNG, BMP, GIF, *SIGNATURES)),
    _refuse,
)
