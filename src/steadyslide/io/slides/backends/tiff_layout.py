"""Which pages of a TIFF make a scene, and which are its levels."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
from tifffile import TiffFile, TiffPage, TiffPageSeries

from steadyslide.core.geometry import Box
from steadyslide.io.slides.backends.base import Level, level_of
from steadyslide.io.slides.backends.tiff_image import tagged_mpp

# In these, the file doesn't say what belongs together, and tifffile goes by sizes alone.
_UNSTRUCTURED = ("generic", "shaped", "uniform", "svs")


@dataclass(eq=False)
class Plane:
    """One picture: a page, or a page for each channel."""

    series: TiffPageSeries
    pages: list[TiffPage]
    reductions: list["Plane"] = field(default_factory=list)

    @property
    def page(self) -> TiffPage:
        return self.pages[0]

    @property
    def box(self) -> Box:
        return Box(0, 0, self.page.imagewidth, self.page.imagelength)

    def level_in(self, full: "Plane") -> Level | None:
        """Return None unless this is `full` at a known, smaller scale."""
        page, (_, _, width, height) = self.page, full.box
        own, finest = tagged_mpp(page), tagged_mpp(full.page)
        stated = own[0] / finest[0] if own and finest else 1
        stretch = abs(self.box.width * height - self.box.height * width)
        tile_size = page.tilewidth, page.tilelength
        level = level_of(full.box, self.box, tile_size, stated, stretch <= width + height)
        # Labels are marked as reduced too, but are stored in strips.
        is_alike = page.is_tiled or page.is_subifd or not full.page.is_tiled
        return level if level and level.downsample > 1 and is_alike else None

    def pyramid(self) -> list[tuple[Level, "Plane"]]:
        levels = {1.0: (Level(self.box.width, self.box.height, 1.0), self)}
        for plane in self.reductions:
            if level := plane.level_in(self):
                levels.setdefault(level.downsample, (level, plane))
        return [levels[scale] for scale in sorted(levels)]


def full_planes(tiff: TiffFile) -> list[Plane]:
    """Return the pictures that are not levels of another, in the order of the file."""
    full, loose = [], list[tuple[Plane, bool]]()
    # An OME-TIFF may also describe scenes that are files of their own.
    for series in (one for one in tiff.series if one.keyframe.parent is tiff):
        if series.kind in _UNSTRUCTURED:
            # One page of half the size may be a scene, but several in a row are levels.
            for level in series.levels:
                is_implied = series.kind == "svs" or (
                    len(series.levels) > 2 and level is not series
                )
                loose += [(plane, is_implied) for plane in _planes(level)]
        else:
            for plane, *reductions in zip(*map(_planes, series.levels), strict=False):
                full.append(Plane(series, plane.pages, reductions))
    for plane, is_implied in sorted(loose, key=lambda one: one[0].page.treeindex):
        page = plane.page
        larger = [one for one in full if one.box.area > plane.box.area]
        larger = [one for one in larger if one.page.is_tiled or not page.is_tiled]
        if not (larger and (page.is_reduced or page.is_subifd or is_implied)):
            full.append(plane)
        # Where levels don't follow their own picture, there is no telling whose they are.
        elif page.is_subifd or all(one.reductions for one in larger[:-1]):
            larger[-1].reductions.append(plane)
    return full


def is_stack(series: TiffPageSeries) -> bool:
    return math.prod(series.sizes.get(name, 1) for name in ("depth", "time")) > 1


def _planes(series: TiffPageSeries) -> Iterator[Plane]:
    """Yield each picture of a series, at its first focal plane and time."""
    key = series.keyframe
    # The axes that run across pages; a stack of grey pages with no named axis holds channels.
    axes, shape = series.axes[: -len(key.shape)], series.shape[: -len(key.shape)]
    if math.prod(shape) != len(series.pages):  # as when ImageJ lists only a stack's first page
        axes, shape = "Z", (len(series.pages),)
    numbers = np.arange(len(series.pages)).reshape(shape)
    numbers = numbers[(*(0 if axis in "ZT" else slice(None) for axis in axes), ...)]
    axes = axes.replace("Z", "").replace("T", "")
    if key.samplesperpixel == 1 and numbers.size > 1:
        numbers = np.moveaxis(numbers, axes.index("C") if "C" in axes else 0, -1)
    else:
        numbers = numbers[..., None]
    for channels in numbers.reshape(-1, numbers.shape[-1]).tolist():
        pages = [series.pages[number] for number in channels]
        if any(page is None or page.parent is not key.parent for page in pages):
            raise NotImplementedError("its images are spread over several files")
        yield Plane(series, [page.aspage() for page in pages if page is not None])
