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
    SlideFormat,
    Source,
    level_of,
    require_decodable_size,
    require_plausible_size,
    starts_with,
)
from steadyslide.io.slides.backends.jpeg import jpeg_layers
from steadyslide.io.slides.backends.tiff_image import SIGNATURES, open_tiff_file
from steadyslide.io.slides.colour import over_white

MIN_TILE_SIDE = 200
DEFAULT_TILE_SIDE = 512
NDPI_LENS, NDPI_FOCAL_PLANE = 65421, 65424


def _decode(path: Path, idle: list[OpenSlide], index: int, tile: Box) -> Pixels:
    """Each reading thread takes a handle of its own, because an error spoils one for good."""
    try:
        handle = idle.pop()
    except IndexError:
        handle = OpenSlide(path)
    try:
        downsample = handle.level_downsamples[index]
        corner = (round(tile.x * downsample), round(tile.y * downsample))
        region = handle.read_region(corner, index, (tile.width, tile.height))
    except OpenSlideError as error:
        handle.close()
        raise DamagedTileError from error
    idle.append(handle)
    return over_white(np.asarray(region))


def _close(idle: list[OpenSlide]) -> None:
    while idle:
        idle.pop().close()


def open_with_openslide(path: Path, resources: ExitStack) -> Source:
    idle = [handle := OpenSlide(path)]
    resources.callback(_close, idle)
    require_plausible_size(path, *handle.dimensions)
    properties = dict(handle.properties)
    vendor = properties["openslide.vendor"]
    levels = [level_of(handle.dimensions, *size) for size in handle.level_dimensions]

    layers = []
    for index, level in enumerate(levels):
        stored = _pair(properties, f"openslide.level[{index}].tile-{{}}", ("width", "height"))
        width, height = (
            math.ceil(MIN_TILE_SIDE / side) * math.ceil(side)
            for side in stored or (DEFAULT_TILE_SIDE, DEFAULT_TILE_SIDE)
        )
        require_decodable_size(path, width, height, 4)
        layers.append(Layer(level, (width, height), partial(_decode, path, idle, index)))
    if vendor in ("aperio", "hamamatsu") and starts_with(path, *SIGNATURES):
        layers += _direct_layers(open_tiff_file(path, resources), levels)

    x, y = _pair(properties, "openslide.bounds-{}", ("x", "y")) or (0, 0)
    size = _pair(properties, "openslide.bounds-{}", ("width", "height")) or handle.dimensions
    offset = _pair(properties, "hamamatsu.{}OffsetFromSlideCentre", ("X", "Y"))
    return Source(
        format=vendor,
        levels=levels,
        layers=layers,
        mpp=_pair(properties, "openslide.mpp-{}", ("x", "y")),
        icc_profile=handle.color_profile.tobytes() if handle.color_profile else None,
        bounds=Box(*map(round, (x, y, *size))),
        centre_offset_nm=(round(offset[0]), round(offset[1])) if offset else None,
    )


def _direct_layers(tiff: TiffFile, levels: list[Level]) -> list[Layer]:
    """Return the levels whose JPEG tiles can be read without OpenSlide's round trip by RGBA."""
    layers: list[Layer] = []
    pages = {
        (page.imagewidth, page.imagelength): page
        for page in reversed([page.aspage() for page in tiff.pages])
        if page.tags.valueof(NDPI_LENS, 1) > 0 and not page.tags.valueof(NDPI_FOCAL_PLANE)
    }
    for level in levels:
        if page := pages.get((level.width, level.height)):
            # A stored level is cheaper than any reduction of a finer one.
            layers = [layer for layer in layers if layer.level.downsample < level.downsample]
            # OpenSlide fills Aperio's empty tiles from another level: leave those to it.
            layers += jpeg_layers(page, level) if all(page.databytecounts) else []
    return layers


def _pair(
    properties: Mapping[str, str], name: str, axes: tuple[str, str]
) -> tuple[float, float] | None:
    x, y = (properties.get(name.format(axis)) for axis in axes)
    return (float(x), float(y)) if x and y else None


FORMAT = SlideFormat(
    "Aperio, Hamamatsu, Leica, Philips, Ventana, Zeiss and the rest that OpenSlide opens",
    (".svs", ".ndpi", ".scn", ".bif", ".svslide", ".czi", ".avs"),
    # OpenSlide's generic TIFF reader sees neither OME's pyramids and channels, nor 16 bits.
    lambda path: OpenSlide.detect_format(path) not in (None, "generic-tiff"),
    open_with_openslide,
)
