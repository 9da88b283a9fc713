"""Zeiss CZI, through Zeiss's pylibCZIrw."""

import logging
import math
from contextlib import ExitStack
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from defusedxml import ElementTree

from steadyslide.core.geometry import Box, Pixels
from steadyslide.io.slides.backends import openslide
from steadyslide.io.slides.backends.base import (
    STACK_WARNING,
    DamagedTileError,
    Layer,
    Level,
    Scene,
    SlideFormat,
    Source,
    multichannel,
    needs_extra,
    starts_with,
)
from steadyslide.io.slides.colour import full_scale, to_rgb

log = logging.getLogger(__name__)

TILE_SIZE = 1024, 1024
CACHE_BYTES = 128 << 20  # of stored tiles, each of which lies under several of ours


def _open(path: Path, resources: ExitStack) -> Source | list[Scene]:
    if not find_spec("pylibCZIrw"):
        if openslide.opens(path):
            return openslide.open_with_openslide(path, resources)
        raise needs_extra(path, "czi")
    from pylibCZIrw import czi

    cache = czi.CacheOptions(max_memory_usage=CACHE_BYTES)
    reader = resources.enter_context(czi.open_czi(str(path), cache_options=cache))
    metadata = ElementTree.fromstring(reader.raw_metadata or "<none/>")
    x, y = (
        float(metadata.findtext(f".//Scaling/Items/Distance[@Id='{axis}']/Value", 0)) * 1e6
        for axis in "XY"
    )
    mpp = (x, y) if x and y else None
    places = reader.scenes_bounding_rectangle_no_pyramid
    places = places or {None: reader.total_bounding_rectangle_no_pyramid}
    return [
        Scene("", Box(0, 0, *place[2:]), mpp, partial(_source, path, reader, n, Box(*place), mpp))
        for n, place in sorted(places.items())
    ]


def _source(
    path: Path, reader: Any, scene: int | None, place: Box, mpp: tuple[float, float] | None
) -> Source:
    lengths = {axis: stop - start for axis, (start, stop) in reader.total_bounding_box.items()}
    if lengths["C"] > 1:
        raise multichannel(path, lengths["C"])
    if any(length > 1 for axis, length in lengths.items() if axis not in "XY"):
        log.warning(STACK_WARNING, path)
    white = 255.0
    if reader.pixel_types[0] not in ("Bgr24", "Gray8"):
        white = full_scale(reader.read(place, scene=scene, zoom=min(512 / max(place[2:]), 1)))

    def decode(factor: int, tile: Box) -> Pixels:
        x, y, width, height = tile.refined(factor)
        region = place.x + x, place.y + y, width, height
        try:
            # A little over, as the library rounds the size down.
            zoom = min(1.000001 / factor, 1)
            bgr = reader.read(region, scene=scene, zoom=zoom, background_pixel=(1, 1, 1))
        except (RuntimeError, MemoryError) as error:
            raise DamagedTileError from error
        return to_rgb(np.ascontiguousarray(bgr[..., ::-1]), white)

    # Only at the stored scales: at any other, the library picks pixels and doesn't average them.
    factors = {1}

    def note_factor(_: int, block: Any) -> bool:
        factors.add(round(block.logicalRect.w / block.physicalSize.w))
        return True

    reader.enumerate_subblocks_subset(note_factor, roi=tuple(place))
    levels = [
        Level(math.ceil(place.width / n), math.ceil(place.height / n), float(n))
        for n in sorted(factors - {0})
    ]
    layers = [Layer(level, TILE_SIZE, partial(decode, int(level.downsample))) for level in levels]
    return Source("zeiss", levels, layers, mpp, None)


FORMAT = SlideFormat(
    "Zeiss CZI", (".czi",), lambda path: starts_with(path, b"ZISRAWFILE"), _open, has_scenes=True
)
