"""Scanners' own formats, through OpenSlide."""

import math
import re
from collections.abc import Mapping
from contextlib import ExitStack, suppress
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
    unsupported,
)
from steadyslide.io.slides.backends.jpeg import jpeg_layers
from steadyslide.io.slides.backends.tiff_image import SIGNATURES, open_tiff_file
from steadyslide.io.slides.colour import over_white

MIN_TILE_SIDE = 200
DEFAULT_TILE_SIDE = 512
OVERLAPPING_TILES = "trestle", "ventana"  # which only OpenSlide stitches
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


def vendor(path: Path) -> str | None:
    return OpenSlide.detect_format(path)


def opens(path: Path) -> bool:
    with suppress(OpenSlideError), OpenSlide(path):
        return True
    return False


def _recognises(path: Path) -> bool:
    """Leave to tifffile what it reads better, or what OpenSlide refuses and it can read right."""
    # OpenSlide's generic TIFF reader sees neither OME's pyramids and channels, nor 16 bits.
    if (name := vendor(path)) in (None, "generic-tiff"):
        return False
    return name in OVERLAPPING_TILES or not starts_with(path, *SIGNATURES) or opens(path)


def open_with_openslide(
    path: Path, resources: ExitStack, scales: Mapping[Box, float] | None = None
) -> Source:
    """`scales` has the downsample of each level, by its size, where metadata state it."""
    try:
        idle = [handle := OpenSlide(path)]
    except OpenSlideError as error:
        if re.search("supported|recognized|Bad direction", str(error)) and vendor(path):
            raise unsupported(path, error) from error
        raise
    resources.callback(_close, idle)
    require_plausible_size(path, *handle.dimensions)
    properties = dict(handle.properties)
    name, full, layers = properties["openslide.vendor"], Box(0, 0, *handle.dimensions), []
    for index, size in enumerate(handle.level_dimensions):
        stored = _pair(properties, f"openslide.level[{index}].tile-{{}}", ("width", "height"))
        width, height = map(math.ceil, stored or (DEFAULT_TILE_SIDE, DEFAULT_TILE_SIDE))
        own = Box(0, 0, *size)
        level = level_of(full, own, (width, height), (scales or {}).get(own, 1))
        width, height = (math.ceil(MIN_TILE_SIDE / side) * side for side in (width, height))
        require_decodable_size(path, width, height, 4)
        if level:
            layers.append(Layer(level, (width, height), partial(_decode, path, idle, index)))
    levels = [layer.level for layer in layers]
    if name in ("aperio", "hamamatsu") and starts_with(path, *SIGNATURES):
        layers += _direct_layers(open_tiff_file(path, resources, name == "hamamatsu"), levels)

    x, y = _pair(properties, "openslide.bounds-{}", ("x", "y")) or (0, 0)
    extent = _pair(properties, "openslide.bounds-{}", ("width", "height")) or handle.dimensions
    offset = _pair(properties, "hamamatsu.{}OffsetFromSlideCentre", ("X", "Y"))
    return Source(
        format=name,
        levels=levels,
        layers=layers,
        mpp=_pair(properties, "openslide.mpp-{}", ("x", "y")),
        # Not `color_profile`, which raises if the profile is damaged.
        icc_profile=handle.read_region((0, 0), 0, (0, 0)).info.get("icc_profile"),
        bounds=Box(*map(round, (x, y, *extent))),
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
    "Aperio, Hamamatsu, Leica, Philips, Ventana and the rest that OpenSlide opens",
    (".svs", ".ndpi", ".scn", ".bif", ".svslide", ".avs"),
    _recognises,
    open_with_openslide,
)
