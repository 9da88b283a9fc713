"""TIFF that is no scanner's own: tiled or in strips, flat or a pyramid, OME or plain."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from functools import partial
from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import ElementTree
from tifffile import PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from steadyslide.core.errors import SlideError
from steadyslide.io.slides.backends.base import Layer, SlideFormat, Source, level_of, starts_with
from steadyslide.io.slides.backends.jpeg import jpeg_layers
from steadyslide.io.slides.backends.spool import spooled
from steadyslide.io.slides.backends.tiff_colour import (
    decode_rgb,
    require_known_colours,
    white_value,
)
from steadyslide.io.slides.backends.tiff_image import (
    MICRONS,
    SIGNATURES,
    TiffImage,
    open_tiff_file,
    tagged_mpp,
)

log = logging.getLogger(__name__)

FLUORESCENCE_ATTRIBUTES = {"Fluor", "EmissionWavelength", "ExcitationWavelength"}


def _open(path: Path, resources: ExitStack) -> Source:
    tiff = open_tiff_file(path, resources)
    # Parsed before tifffile reads it for the series, so that entities are refused.
    ome = ElementTree.fromstring(tiff.ome_metadata) if tiff.ome_metadata else None
    main = max(tiff.series, key=_area)
    page, size = main.keyframe, (main.keyframe.imagewidth, main.keyframe.imagelength)
    require_known_colours(page)
    images = [TiffImage(path, _colour_pages(path, series)) for series in _levels(tiff, main)]
    if len(main.pages) > len(_colour_pages(path, main)):
        log.warning("%s holds a stack of images; only the first is read.", path)
    white, levels, layers = white_value(images[-1]), [], []
    for image in images:
        levels.append(level := level_of(size, *image.box[2:]))
        layer = Layer(level, image.tile_size, partial(decode_rgb, image, white))
        is_seekable = image.is_raw or image.page.is_tiled
        layers += jpeg_layers(image.page, level) or [
            layer if is_seekable else spooled(layer, resources)
        ]
    pixels = None if ome is None else _ome_pixels(ome, size)
    name, mpp = "tiff" if ome is None else "ome-tiff", _ome_mpp(pixels) or tagged_mpp(page)
    return Source(name, levels, layers, mpp, page.iccprofile, fluorescence=_fluorescence(pixels))


def _area(series: TiffPageSeries) -> int:
    return series.keyframe.imagewidth * series.keyframe.imagelength


def _levels(tiff: TiffFile, main: TiffPageSeries) -> Iterator[TiffPageSeries]:
    """Yield `main` and its reductions; tifffile knows only some ways of storing them."""
    full = main.keyframe
    others = [series for series in tiff.series if series.keyframe.is_reduced]
    width = full.imagewidth + 1
    for series in sorted([*main.levels, *others], key=_area, reverse=True):
        page = series.keyframe
        stretch = abs(page.imagewidth * full.imagelength - page.imagelength * full.imagewidth)
        if page.imagewidth < width and stretch <= full.imagewidth + full.imagelength:
            width = page.imagewidth
            yield series


def _colour_pages(path: Path, series: TiffPageSeries) -> list[TiffPage]:
    """Return the one page that holds the picture, or the three that hold a channel each."""
    key = series.keyframe
    # The axes that run across pages; a stack of grey pages with no named axis holds channels.
    axes, shape = series.axes[: -len(key.shape)], series.shape[: -len(key.shape)]
    count, stride = 1, len(series.pages)
    for axis, length in zip(axes, shape, strict=True):
        stride //= length
        if axis not in "ZT" and length > 1 and key.samplesperpixel == 1:
            count = length
            break
    channels = count * key.samplesperpixel
    is_colour = key.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR, PHOTOMETRIC.SEPARATED)
    if not is_colour and channels - any(key.extrasamples) not in (1, 3):
        raise SlideError(
            f"{path} is a fluorescence or multi-channel image, with {channels} channels. "
            "Steadyslide reads brightfield slides: give an RGB scan."
        )
    pages = [series.pages[channel * stride] for channel in range(count)]
    if any(page is None or page.parent is not key.parent for page in pages):
        raise ValueError("its channels are in companion files, and must be in one file")
    return [page.aspage() for page in pages if page is not None]


def _ome_pixels(ome: Element, size: tuple[int, int]) -> Element | None:
    return ome.find(f".//{{*}}Pixels[@SizeX='{size[0]}'][@SizeY='{size[1]}']")


def _ome_mpp(pixels: Element | None) -> tuple[float, float] | None:
    if pixels is None:
        return None
    x, y = (
        float(pixels.get(name, 0)) * MICRONS.get(pixels.get(f"{name}Unit", "µm"), 0)
        for name in ("PhysicalSizeX", "PhysicalSizeY")
    )
    return (x, y) if x and y else None


def _fluorescence(pixels: Element | None) -> str | None:
    for channel in [] if pixels is None else pixels.iterfind("{*}Channel"):
        is_alone = channel.get("SamplesPerPixel", "1") == "1"
        if is_alone and FLUORESCENCE_ATTRIBUTES & channel.attrib.keys():
            return "its OME metadata describe fluorescence channels"
    return None


FORMAT = SlideFormat(
    "TIFF, BigTIFF, OME-TIFF",
    (".tif", ".tiff", ".btf", ".tf2", ".tf8", ".qptiff"),
    lambda path: starts_with(path, *SIGNATURES),
    _open,
)
