"""Every format that OpenSlide opens."""

from collections.abc import Mapping
from functools import partial
from pathlib import Path

import numpy as np
import openslide

from steadyslide.geometry import Box, Pixels
from steadyslide.slides.backends.base import (
    DamagedTileError,
    Layer,
    Level,
    Source,
    require_plausible_size,
)
from steadyslide.slides.colour import over_white

MIN_TILE_SIDE = 200


class _Reader:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.handle = openslide.OpenSlide(path)

    def decode(self, index: int, downsample: float, tile: Box) -> Pixels:
        corner = (round(tile.x * downsample), round(tile.y * downsample))
        try:
            region = self.handle.read_region(corner, index, (tile.width, tile.height))
        except openslide.OpenSlideError as error:
            self.handle = openslide.OpenSlide(self.path)
            raise DamagedTileError from error
        return over_white(np.asarray(region))


def open_with_openslide(path: Path) -> Source:
    reader = _Reader(path)
    handle = reader.handle
    require_plausible_size(path, *handle.dimensions)
    properties = dict(handle.properties)
    levels = [
        Level(*size, downsample)
        for size, downsample in zip(handle.level_dimensions, handle.level_downsamples, strict=True)
    ]
    layers = [
        Layer(level, 512, 512, partial(reader.decode, index, level.downsample))
        for index, level in enumerate(levels)
    ]
    x, y = _pair(properties, "openslide.bounds-{}", "xy") or (0, 0)
    source = Source(properties["openslide.vendor"], levels, layers, bounds_origin=(int(x), int(y)))
    source.mpp = _pair(properties, "openslide.mpp-{}", "xy")
    if offset := _pair(properties, "hamamatsu.{}OffsetFromSlideCentre", "XY"):
        source.centre_offset_nm = (round(offset[0]), round(offset[1]))
    source.resources.callback(lambda: reader.handle.close())
    return source


def _pair(properties: Mapping[str, str], name: str, axes: str) -> tuple[float, float] | None:
    x, y = (properties.get(name.format(axis)) for axis in axes)
    return (float(x), float(y)) if x and y else None
