"""JPEG tiles of SVS, TIFF and NDPI files, decoded straight to RGB at full or reduced size."""

import math
import struct
from collections.abc import Callable
from functools import partial
from itertools import cycle, pairwise

import numpy as np
import simplejpeg
from tifffile import COMPRESSION, PHOTOMETRIC, PLANARCONFIG, TiffPage

from steadyslide.core.geometry import Box, Pixels
from steadyslide.io.slides.backends.base import DamagedTileError, Layer, Level

# libjpeg averages these many pixels while it decodes, for less than a full decode costs.
REDUCTIONS = (1, 2, 4, 8)
NDPI_TILE_SIDE = 256

START, END = b"\xff\xd8", b"\xff\xd9"
RESTARTS = [bytes([0xFF, 0xD0 + number]) for number in range(8)]
# Adobe's marker for "not YCbCr": Aperio stores RGB and says so in the TIFF tags alone.
RGB_MARKER = b"\xff\xee\x00\x0eAdobe\x00\x64\x00\x00\x00\x00\x00"

# Takes a tile's column and row.
Streams = Callable[[int, int], bytes]


def is_rgb_jpeg(page: TiffPage) -> bool:
    return (
        page.compression == COMPRESSION.JPEG
        and page.photometric in (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
        and page.planarconfig == PLANARCONFIG.CONTIG
        and (page.samplesperpixel, page.bitspersample) == (3, 8)
    )


def read_bytes(page: TiffPage, offset: int, count: int) -> bytes:
    file = page.parent.filehandle
    if not 0 <= offset <= offset + count <= file.size:
        raise DamagedTileError("its data lie beyond the end of the file")
    with file.lock:
        file.seek(offset)
        return file.read(count)


def whole_jpeg(page: TiffPage, segment: bytes) -> bytes:
    """Return a tile or strip with the tables and the colour space that its page holds for it."""
    marker = RGB_MARKER if page.photometric == PHOTOMETRIC.RGB else b""
    return START + marker + (page.jpegtables or b"")[len(START) : -len(END)] + segment[len(START) :]


def decode_jpeg(stream: bytes, max_pixels: int, reduction: int = 1) -> Pixels:
    """Like OpenSlide, and unlike most decoders, count libjpeg's warnings as damage."""
    try:
        height, width, _, _ = simplejpeg.decode_jpeg_header(stream)
        if height * width > max_pixels:
            raise DamagedTileError("it is larger than its header says")
        height, width = math.ceil(height / reduction), math.ceil(width / reduction)
        # A minimum is met by the smallest scale that rounds up to it, so full size asks for none.
        minimum = (height, width) if reduction > 1 else (0, 0)
        pixels = simplejpeg.decode_jpeg(stream, min_height=minimum[0], min_width=minimum[1])
    except (ValueError, KeyError) as error:
        raise DamagedTileError(str(error)) from error
    return np.asarray(pixels, np.uint8)


def jpeg_layers(page: TiffPage, level: Level) -> list[Layer]:
    """Return the page at each reduction, or nothing unless it is made of JPEG tiles."""
    if not (is_rgb_jpeg(page) and page.is_tiled) or page.tilewidth % 8 or page.tilelength % 8:
        return []
    width, height, streams = (_ndpi_tiles if page.jpegheader else _tiff_tiles)(page)

    def decode(reduction: int, tile: Box) -> Pixels:
        stream = streams(tile.x * reduction // width, tile.y * reduction // height)
        if not stream:
            return np.full((tile.height, tile.width, 3), 255, np.uint8)
        pixels = decode_jpeg(stream, width * height, reduction)
        if pixels.shape[0] < tile.height or pixels.shape[1] < tile.width:
            raise DamagedTileError
        return pixels

    # Sizes round down, because a last, partial pixel would be mixed with the tile's padding.
    return [
        Layer(
            Level(level.width // factor, level.height // factor, level.downsample * factor),
            (width // factor, height // factor),
            partial(decode, factor),
        )
        for factor in REDUCTIONS
        if factor <= min(level.width, level.height)
    ]


def _tiff_tiles(page: TiffPage) -> tuple[int, int, Streams]:
    across = math.ceil(page.imagewidth / page.tilewidth)

    def stream(column: int, row: int) -> bytes:
        index = row * across + column
        data = read_bytes(page, page.dataoffsets[index], page.databytecounts[index])
        return data and whole_jpeg(page, data)

    return page.tilewidth, page.tilelength, stream


def _ndpi_tiles(page: TiffPage) -> tuple[int, int, Streams]:
    """An NDPI level is one JPEG, 8 rows to a restart interval: join intervals into small JPEGs."""
    interval_width, interval_height = page.tilewidth, page.tilelength
    across = page.imagewidth // interval_width
    starts = np.array([*page.dataoffsets, page.dataoffsets[-1] + page.databytecounts[-1]])
    down = (len(starts) - 1) // across
    columns, rows = math.ceil(NDPI_TILE_SIDE / interval_width), NDPI_TILE_SIDE // interval_height
    frame = b"\xff\xc0\x00\x11\x08"
    before, _, after = (page.jpegheader or b"").partition(
        frame + struct.pack(">HH", interval_height, interval_width)
    )

    def stream(column: int, row: int) -> bytes:
        left, top, width, height = Box(column * columns, row * rows, columns, rows).clipped(
            Box(0, 0, across, down)
        )
        size = struct.pack(">HH", height * interval_height, width * interval_width)
        parts, markers = [before, frame, size, after], cycle(RESTARTS)
        for first in range(top * across + left, (top + height) * across, across):
            edges = starts[first : first + width + 1].tolist()
            for start, stop in pairwise(edges):
                parts += read_bytes(page, start, stop - start - len(END)), next(markers)
        return b"".join([*parts[:-1], END])

    return columns * interval_width, rows * interval_height, stream
