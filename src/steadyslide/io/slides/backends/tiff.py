"""TIFF that OpenSlide leaves or refuses: tiled or in strips, flat or a pyramid, OME or plain."""

import logging
from contextlib import ExitStack, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from steadyslide.core.geometry import Box
from steadyslide.io.slides.backends import openslide
from steadyslide.io.slides.backends.base import (
    STACK_WARNING,
    DamagedTileError,
    Layer,
    Scene,
    SlideFormat,
    Source,
    starts_with,
)
from steadyslide.io.slides.backends.jpeg import jpeg_layers
from steadyslide.io.slides.backends.spool import spooled
from steadyslide.io.slides.backends.tiff_colour import Colours, require_known_colours
from steadyslide.io.slides.backends.tiff_image import SIGNATURES, TiffImage, open_tiff_file
from steadyslide.io.slides.backends.tiff_layout import Plane, full_planes, is_stack
from steadyslide.io.slides.backends.tiff_metadata import Metadata, parse_xml

log = logging.getLogger(__name__)


def _open(path: Path, resources: ExitStack) -> list[Scene]:
    tiff = open_tiff_file(path, resources, is_ndpi=openslide.vendor(path) == "hamamatsu")
    xml, scenes = parse_xml(tiff), []
    for plane in full_planes(tiff):
        metadata, page = Metadata(tiff, xml, plane), plane.page
        source = partial(_source, path, resources, plane, metadata)
        tile_size = page.tilewidth, page.tilelength
        scenes.append(Scene(metadata.name, plane.box, metadata.mpp, source, tile_size))
    return scenes


def _source(path: Path, resources: ExitStack, plane: Plane, metadata: Metadata) -> Source:
    page, pyramid = plane.page, plane.pyramid()
    try:
        require_known_colours(path, plane.pages)
        images = [TiffImage(path, one.pages) for _, one in pyramid]
    except NotImplementedError:
        # libtiff converts a few more colour spaces, but OpenSlide sees only a file's first picture.
        if page.treeindex != (0,) or len(plane.pages) > 1 or not openslide.opens(path):
            raise
        source = openslide.open_with_openslide(path, resources)
        # OpenSlide would take other scenes' levels for this one's.
        own = [layer for layer in source.layers if layer.level in dict(pyramid)]
        levels = [layer.level for layer in own]
        return replace(source, levels=levels, layers=own, mpp=metadata.mpp, bounds=None)
    if is_stack(plane.series):
        log.warning(STACK_WARNING, path)
    colours, layers = Colours.of(images[0], metadata.channel_order), []
    for (level, _), image in zip(pyramid, images, strict=True):
        direct = [] if colours.order else jpeg_layers(image.page, level)
        layer = Layer(level, image.tile_size, partial(colours.decode, image))
        is_seekable = image.is_raw or image.page.is_tiled
        layers += direct or [layer if is_seekable else spooled(layer, resources)]
    # libvips converts each level to YCbCr once more than the one before it.
    if colours.is_ycbcr and len(layers) > 1 and not _have_equal_colours(*layers[:2]):
        pyramid, layers = pyramid[:1], layers[:1]
    return Source(
        "ome-tiff" if page.parent.is_ome else "tiff",
        [level for level, _ in pyramid],
        layers,
        metadata.mpp,
        page.iccprofile,
        centre_offset_nm=metadata.centre_offset_nm,
        fluorescence=metadata.fluorescence,
    )


def _have_equal_colours(full: Layer, reduced: Layer) -> bool:
    width, height, scale = reduced.level
    centre = Box(width // 2, height // 2, 0, 0).expanded(32).clipped(reduced.level.box)
    under = Box(*(round(side * scale) for side in centre)).clipped(full.level.box)
    with suppress(DamagedTileError):
        difference = reduced.read(centre).mean(axis=(0, 1)) - full.read(under).mean(axis=(0, 1))
        return bool(abs(difference).max() < 8)
    return False


FORMAT = SlideFormat(
    "TIFF, BigTIFF, OME-TIFF",
    (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".qptiff"),
    lambda path: starts_with(path, *SIGNATURES),
    _open,
    has_scenes=True,
)
