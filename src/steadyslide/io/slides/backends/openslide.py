"""Scanners' own formats, through OpenSlide."""

import math
from collections.abc import Mapping
from contextlib import ExitStack
from functools import partial
from pathlib import Path

import numpy as np
from openslide import OpenSlide, OpenSlideError
from tifffile import TiffFile

from steadyslide.core.geometry import Box, Pixels
from steadyslide.io.slides.backends.base import (
    DamagedTileError,
    Layer,
    Level,
    Source,
    has_tiff_signature,
    level_of,
    require_decodable_piece,
    require_plausible_size,
)
from steadyslide.io.slides.backends.jpeg import jpeg_layers
from steadyslide.io.slides.backends.storage import SharedFile
from steadyslide.io.slides.colour import over_white

MIN_TILE_SIDE = 200
DEFAULT_TILE_SIDE = 512
NDPI_LENS, NDPI_FOCAL_PLANE = 65421, 65424


class _Handles:
    """One handle for each reading thread, because an error spoils a handle for good."""

    def __init__(self, path: Path, first: OpenSlide) -> None:
        self._path = path
        self._idle = [first]

    def decode(self, index: int, downsample: float, tile: Box) -> Pixels:
        try:
            handle = self._idle.pop()
        except IndexError:
            handle = OpenSlide(self._path)
        corner = (round(tile.x * downsample), round(tile.y * downsample))
        try:
            region = handle.read_region(corner, index, (tile.width, tile.height))
        except OpenSlideError as error:
            handle.close()
            raise DamagedTileError from error
        self._idle.append(handle)
        return over_white(np.asarray(region))

    def close(self) -> None:
        while self._idle:
            self._idle.pop().close()


def open_with_openslide(path: Path, resources: ExitStack) -> Source:
    handle = OpenSlide(path)
    handles = _Handles(path, handle)
    resources.callback(handles.close)
    require_plausible_size(path, *handle.dimensions)
    properties = dict(handle.properties)
    vendor = properties["openslide.vendor"]
    levels = [level_of(handle.dimensions, *size) for size in handle.level_dimensions]

    layers = []
    for index, (level, downsample) in enumerate(zip(levels, handle.level_downsamples, strict=True)):
        stored = _pair(properties, f"openslide.level[{index}].tile-{{}}", ("width", "height"))
        width, height = (
            math.ceil(MIN_TILE_SIDE / side) * math.ceil(side)
            for side in stored or (DEFAULT_TILE_SIDE, DEFAULT_TILE_SIDE)
        )
        require_decodable_piece(path, width, height, 4)
        layers.append(Layer(level, width, height, partial(handles.decode, index, downsample)))
    if vendor in ("aperio", "hamamatsu") and has_tiff_signature(path):
        layers += _direct_layers(SharedFile(path, resources), levels)

    x, y = _pair(properties, "openslide.bounds-{}", ("x", "y")) or (0, 0)
    offset = _pair(properties, "hamamatsu.{}OffsetFromSlideCentre", ("X", "Y"))
    return Source(
        format=vendor,
        levels=levels,
        layers=layers,
        mpp=_pair(properties, "openslide.mpp-{}", ("x", "y")),
        icc_profile=handle.color_profile.tobytes() if handle.color_profile else None,
        bounds_origin=(round(x), round(y)),
        bounds_size=_pair(properties, "openslide.bounds-{}", ("width", "height")),
        centre_offset_nm=(round(offset[0]), round(offset[1])) if offset else None,
    )


def _direct_layers(file: SharedFile, levels: list[Level]) -> list[Layer]:
    """Return the levels whose JPEG tiles can be read without OpenSlide's round trip by RGBA."""
    layers: list[Layer] = []
    with TiffFile(file.path) as tiff:
        pages = {
            (page.imagewidth, page.imagelength): page
            for page in reversed([page.aspage() for page in tiff.pages])
            if page.tags.valueof(NDPI_LENS, 1) > 0 and not page.tags.valueof(NDPI_FOCAL_PLANE)
        }
        for level in levels:
            if (page := pages.get((level.width, level.height))) is None:
                continue
            # A stored level is cheaper than any reduction of a finer one.
            layers = [layer for layer in layers if layer.level.downsample < level.downsample]
            # OpenSlide mends Aperio's empty tiles from another level: leave those to it.
            if all(page.databytecounts):
                layers += jpeg_layers(file, page, level)
    return layers


def _pair(
    properties: Mapping[str, str], name: str, axes: tuple[str, str]
) -> tuple[float, float] | None:
    x, y = (properties.get(name.format(axis)) for axis in axes)
    return (float(x), float(y)) if x and y else None
