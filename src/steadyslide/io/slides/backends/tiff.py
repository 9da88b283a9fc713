"""TIFF that is no scanner's own: tiled or in strips, flat or a pyramid, OME or plain."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack
from pathlib import Path
from xml.etree.ElementTree import Element

from defusedxml import ElementTree
from tifffile import PHOTOMETRIC, RESUNIT, TiffFile, TiffPage, TiffPageSeries

from steadyslide.core.errors import SlideError
from steadyslide.io.slides.backends.base import Source, level_of, require_plausible_size
from steadyslide.io.slides.backends.storage import SharedFile
from steadyslide.io.slides.backends.tiff_planes import Planes

log = logging.getLogger(__name__)

MICRONS = {"nm": 1e-3, "µm": 1.0, "μm": 1.0, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
MICRONS |= {"micron": 1.0, "microns": 1.0, "\\u00B5m": 1.0}  # as ImageJ spells it
RESOLUTION_MICRONS: dict[int, float] = {
    RESUNIT.INCH: 25_400,
    RESUNIT.CENTIMETER: 1e4,
    RESUNIT.MILLIMETER: 1e3,
    RESUNIT.MICROMETER: 1,
}
FLUORESCENCE_ATTRIBUTES = {"Fluor", "EmissionWavelength", "ExcitationWavelength"}


def open_tiff(path: Path, resources: ExitStack) -> Source:
    file = SharedFile(path, resources)
    with TiffFile(path) as tiff:
        if not tiff.pages:
            raise ValueError("its list of images is missing, as when a copy is cut short")
        require_plausible_size(path, tiff.pages.first.imagewidth, tiff.pages.first.imagelength)
        # Parsed before tifffile reads it for the series, so that entities are refused.
        ome = ElementTree.fromstring(tiff.ome_metadata) if tiff.ome_metadata else None
        main = max(tiff.series, key=_area)
        page = main.keyframe
        size = (page.imagewidth, page.imagelength)
        require_plausible_size(path, *size)
        pyramid = [Planes(file, _colour_pages(path, series)) for series in _levels(tiff, main)]
        if len(main.pages) > len(pyramid[0].pages):
            log.warning("%s holds a stack of images; only the first is read.", path)
        levels = [level_of(size, *planes.size) for planes in pyramid]
        scale = pyramid[-1].full_scale()
        pixels = None if ome is None else _ome_pixels(ome, size)
        return Source(
            format="tiff" if ome is None else "ome-tiff",
            levels=levels,
            layers=[
                layer
                for planes, level in zip(pyramid, levels, strict=True)
                for layer in planes.layers(level, scale, resources)
            ],
            mpp=_ome_mpp(pixels) or _tagged_mpp(tiff, page),
            icc_profile=page.iccprofile,
            fluorescence=_fluorescence(pixels),
        )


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


def _tagged_mpp(tiff: TiffFile, page: TiffPage) -> tuple[float, float] | None:
    imagej_unit = (tiff.imagej_metadata or {}).get("unit", "")
    unit = MICRONS.get(imagej_unit) or RESOLUTION_MICRONS.get(page.resolutionunit)
    x, y = (page.tags.valueof(name, (0, 0)) for name in ("XResolution", "YResolution"))
    return (unit * x[1] / x[0], unit * y[1] / y[0]) if unit and x[0] and y[0] else None


def _fluorescence(pixels: Element | None) -> str | None:
    for channel in [] if pixels is None else pixels.iterfind("{*}Channel"):
        is_alone = channel.get("SamplesPerPixel", "1") == "1"
        if is_alone and FLUORESCENCE_ATTRIBUTES & channel.attrib.keys():
            return "its OME metadata describe fluorescence channels"
    return None
