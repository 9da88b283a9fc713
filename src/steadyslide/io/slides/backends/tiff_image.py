"""One image of a TIFF, tile by tile and exactly as stored: for slides and for masks."""

import math
from contextlib import ExitStack
from pathlib import Path
from typing import NamedTuple

import numpy as np
from tifffile import COMPRESSION, TIFF, TiffFile, TiffPage

from steadyslide.core.geometry import Box
from steadyslide.io.slides.backends.base import (
    TILE_SIZE,
    DamagedTileError,
    require_decodable_size,
    require_plausible_size,
)
from steadyslide.io.slides.backends.jpeg import decode_jpeg, is_rgb_jpeg, read_bytes, whole_jpeg
from steadyslide.io.slides.colour import Samples

SIGNATURES = b"II*\0", b"MM\0*", b"II+\0", b"MM\0+"
JPEG_2000 = 33003, 33004, 33005, 34712
MICRONS = {"nm": 1e-3, "µm": 1.0, "μm": 1.0, "um": 1.0, "mm": 1e3, "cm": 1e4, "m": 1e6}
MICRONS |= {"micron": 1.0, "microns": 1.0, "\\u00B5m": 1.0}  # as ImageJ spells it
MICRONS_BY_RESOLUTION_UNIT = {2: 25_400, 3: 1e4, 4: 1e3, 5: 1}


def open_tiff_file(path: Path, resources: ExitStack, is_ndpi: bool = False) -> TiffFile:
    # Left to itself, tifffile knows NDPI's 64-bit offsets by the suffix of a link's target.
    tiff = resources.enter_context(TiffFile(path, is_ndpi=is_ndpi))
    tiff.filehandle.set_lock(True)
    if not tiff.pages:
        raise ValueError("its list of images is missing, as when a copy is cut short")
    require_plausible_size(path, tiff.pages.first.imagewidth, tiff.pages.first.imagelength)
    return tiff


def tagged_mpp(page: TiffPage) -> tuple[float, float] | None:
    imagej_unit = (page.parent.imagej_metadata or {}).get("unit", "")
    unit = MICRONS.get(imagej_unit) or MICRONS_BY_RESOLUTION_UNIT.get(page.resolutionunit)
    x, y = (page.tags.valueof(name, (0, 0)) for name in ("XResolution", "YResolution"))
    return (unit * x[1] / x[0], unit * y[1] / y[0]) if unit and x[0] and y[0] else None


def _jpeg_2000_size(data: bytes) -> tuple[int, int]:
    """Return what its SIZ marker claims, which the decoder would try to fill."""
    at = data.index(b"\xff\x4f\xff\x51") + 8
    return int.from_bytes(data[at : at + 4]), int.from_bytes(data[at + 4 : at + 8])


class Encoded(NamedTuple):
    """A tile as it is stored. Equal ones decode alike, wherever they lie."""

    box: Box
    segments: tuple[bytes, ...]  # one for each plane; none for uncompressed strips


class TiffImage:
    """One page, or one page for each channel. A strip is a tile of the image's width."""

    def __init__(self, path: Path, pages: list[TiffPage]) -> None:
        self.page = page = pages[0]
        self.box = Box(0, 0, page.imagewidth, page.imagelength)
        self.is_raw = not page.is_tiled and all(page.is_final for page in pages)
        self._path, self._pages, self._dtype = path, pages, np.dtype(page.dtype)
        width = page.tilewidth or page.imagewidth
        height = page.tilelength or min(page.rowsperstrip, page.imagelength)
        self.tile_size = TILE_SIZE if self.is_raw else (width, height)
        self._across = math.ceil(page.imagewidth / width)
        self._per_plane = self._across * math.ceil(page.imagelength / height)
        is_jpeg = page.compression == COMPRESSION.JPEG
        self._has_jpeg_planes = is_jpeg and page.is_subsampled and page.shaped[-1] == 1
        self._per_page = self._per_plane * page.shaped[0]

        require_plausible_size(path, *self.box[2:])
        if page.compression not in TIFF.DECOMPRESSORS:
            raise NotImplementedError(f"its compression ({page.compression}) is unknown")
        listed = min(min(len(page.dataoffsets), len(page.databytecounts)) for page in pages)
        if listed < self._per_page or (self.is_raw and page.nbytes > path.stat().st_size):
            raise ValueError(f"it claims {self.box[2]:,} × {self.box[3]:,} px but holds fewer")
        pixel_bytes = len(pages) * page.samplesperpixel * self._dtype.itemsize
        require_decodable_size(path, *self.tile_size, pixel_bytes)
        page.init_decode()

    def fetch(self, tile: Box) -> Encoded:
        if self.is_raw:
            return Encoded(tile, ())
        segments = tuple(
            read_bytes(page, page.dataoffsets[index], page.databytecounts[index])
            for page in self._pages
            for index in range(self._index(tile), self._per_page, self._per_plane)
        )
        return Encoded(tile._replace(x=0, y=0) if tile[2:] == self.tile_size else tile, segments)

    def decode(self, encoded: Encoded) -> Samples:
        """Return (rows, columns, channels); a tile that was never written is 0."""
        tile, segments = encoded
        try:
            planes = [self._segment(tile, data) for data in segments] or [
                plane for page in self._pages for plane in self._raw(page, tile)
            ]
        # Each of imagecodecs' decoders has an error of its own, derived from RuntimeError.
        except (ValueError, RuntimeError) as error:
            raise DamagedTileError(error) from error
        if any(plane.shape[:2] != (tile.height, tile.width) for plane in planes):
            raise DamagedTileError("a tile is smaller than its header says")
        return planes[0] if len(planes) == 1 else np.concatenate(planes, axis=2)

    def _index(self, tile: Box) -> int:
        return tile.y // self.tile_size[1] * self._across + tile.x // self.tile_size[0]

    def _raw(self, page: TiffPage, tile: Box) -> Samples:
        """Map the file for one tile only, so that what was read doesn't stay in memory."""
        stored = self._dtype.newbyteorder(page.parent.byteorder)
        planes = np.memmap(self._path, stored, "r", page.dataoffsets[0], page.shaped)
        return np.array(planes[:, 0, *tile.within(self.box)], self._dtype)

    def _segment(self, tile: Box, data: bytes) -> Samples:
        page, (width, height) = self.page, self.tile_size
        if not data:
            return np.zeros((tile.height, tile.width, page.shaped[-1]), self._dtype)
        if page.compression in JPEG_2000 and max(_jpeg_2000_size(data)) > 2 * max(width, height):
            raise DamagedTileError("it is larger than its header says")
        # tifffile refuses planes that are tagged as YCbCr, as Bio-Formats tags its grey JPEGs.
        if is_rgb_jpeg(page) or (self._has_jpeg_planes):
            rgb = decode_jpeg(whole_jpeg(page, data), width * (height + 16))
            samples = rgb[..., : page.shaped[-1]]
        else:
            decoded = page.decode(data, self._index(tile), jpegtables=page.jpegtables)[0]
            samples = np.asarray(decoded).squeeze(axis=0)
        return samples[: tile.height, : tile.width]
