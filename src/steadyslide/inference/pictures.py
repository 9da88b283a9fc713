"""A slide's maps as pyramidal TIFFs, and its thumbnail."""

import struct
from collections.abc import Iterator
from pathlib import Path
from uuid import NAMESPACE_OID, uuid5

import cv2
import imagecodecs
import numpy as np
import tifffile

from steadyslide.core.geometry import Grid, Pixels
from steadyslide.core.raster import Raster
from steadyslide.data.tissue.mask import Tissue
from steadyslide.io.slides.slide import Slide

THUMBNAIL_SIDE = 1600

_TILE = 512
_BIGTIFF_PIXELS = 2**31


def write_pyramid(
    path: Path, raster: Raster, level0_mpp: tuple[float, float] | None, smooth: bool
) -> None:
    """Write an OME-TIFF whose levels halve; `smooth` averages, which a mask must not."""
    full, reductions = raster.grid, 0
    while max(full.coarsened(2**reductions).box) > _TILE // 2:
        reductions += 1
    ome: dict[str, object] = {"axes": "YX", "Name": path.stem}
    if level0_mpp:
        ome["PhysicalSizeX"] = level0_mpp[0] * full.scale_x
        ome["PhysicalSizeY"] = level0_mpp[1] * full.scale_y
    # A fixed identity, so that equal maps give equal files.
    ome["UUID"] = f"urn:uuid:{uuid5(NAMESPACE_OID, repr((full, ome)))}"
    with tifffile.TiffWriter(path, bigtiff=full.box.area > _BIGTIFF_PIXELS, ome=True) as tiff:
        for level in range(reductions + 1):
            grid, halved = raster.grid, Raster(raster.grid.coarsened(2))
            tiff.write(
                _encode_tiles(raster, halved, smooth),
                shape=(grid.height, grid.width),
                dtype=np.uint8,
                tile=(_TILE, _TILE),
                compression="zlib",
                photometric="minisblack",
                subfiletype=int(level > 0),
                subifds=None if level else reductions,
                resolution=level0_mpp
                and (1e4 / level0_mpp[0] / grid.scale_x, 1e4 / level0_mpp[1] / grid.scale_y),
                resolutionunit="centimeter" if level0_mpp else "none",
                software="Steadyslide",
                metadata=None if level else ome,
            )
            raster = halved
    _chain_levels(path)


def _chain_levels(path: Path) -> None:
    """Make the SubIFDs, where Bio-Formats looks for levels, also the pages that OpenSlide walks."""
    with tifffile.TiffFile(path, mode="r+") as tiff:
        if (levels := tiff.pages.first.subifds) and (link := tiff.pages.next_page_offset):
            tiff.filehandle.seek(link)
            tiff.filehandle.write(struct.pack(tiff.tiff.offsetformat, levels[0]))


def _encode_tiles(raster: Raster, halved: Raster, smooth: bool) -> Iterator[bytes]:
    blank = bytes(imagecodecs.deflate_encode(bytes(_TILE**2)))
    for band in raster.bands(_TILE):
        height, width = band.shape
        even = np.pad(band, ((0, height % 2), (0, width % 2)), "edge")
        method = cv2.INTER_AREA if smooth else cv2.INTER_NEAREST
        halved.append(np.asarray(cv2.resize(even, None, fx=0.5, fy=0.5, interpolation=method)))
        for x in range(0, width, _TILE):
            part = band[:, x : x + _TILE]
            tile = np.zeros((_TILE, _TILE), np.uint8)
            tile[:height, : part.shape[1]] = part
            yield bytes(imagecodecs.deflate_encode(tile.tobytes(), 1)) if tile.any() else blank


def thumbnail(slide: Slide, tissue: Tissue, side: int = THUMBNAIL_SIDE) -> tuple[Pixels, Grid]:
    """Return the slide at most `side` wide, from the tissue overview if that is sharp enough."""
    grid = slide.overview_grid(side)
    if tissue.grid.width < 0.7 * grid.width:
        return slide.read(grid, grid.box), grid
    if tissue.grid.width <= grid.width:
        return tissue.overview, tissue.grid
    size = grid.width, grid.height
    return np.asarray(cv2.resize(tissue.overview, size, interpolation=cv2.INTER_AREA)), grid
