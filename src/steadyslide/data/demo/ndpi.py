"""The least of Hamamatsu's NDPI format that OpenSlide reads: no macro image, no scanner details."""

import io
import os
import struct
from pathlib import Path
from typing import BinaryIO

from PIL import Image

from steadyslide.core.geometry import Pixels

_UNIT = 8  # pixels along each side of a JPEG coding unit without chroma subsampling
_MAX_UNITS_PER_TILE = 64
_LEVEL_STEP = 4
_SMALLEST_SIDE = 256

# TIFF field types, and how each packs a value.
_ASCII, _SHORT, _LONG, _RATIONAL, _SLONG, _FLOAT = 2, 3, 4, 5, 9, 11
_PACKING = {_ASCII: "B", _SHORT: "H", _LONG: "I", _RATIONAL: "I", _SLONG: "i", _FLOAT: "f"}

_Field = tuple[int, int, list[float]]


def write_ndpi(path: Path, rgb: Pixels, mpp: float, offset_nm: tuple[int, int] = (0, 0)) -> None:
    """Write a pyramid; `offset_nm` leads from the glass slide's centre to the image's."""
    image = Image.fromarray(rgb)
    if image.width % _UNIT or image.height % _UNIT:
        raise ValueError(f"Each side must be a multiple of {_UNIT}, got {image.size}.")
    with path.open("wb") as file:
        file.write(b"II*\0" + bytes(8))
        link = 4  # where the pointer to the next directory goes
        while True:
            link = _append_directory(file, _append_level(file, image, mpp, offset_nm), link)
            inexact = any(side % (_UNIT * _LEVEL_STEP) for side in image.size)
            if inexact or max(image.size) <= _SMALLEST_SIDE:
                return
            image, mpp = image.reduce(_LEVEL_STEP), mpp * _LEVEL_STEP


def _append_level(
    file: BinaryIO, image: Image.Image, mpp: float, offset_nm: tuple[int, int]
) -> list[_Field]:
    # OpenSlide takes each restart interval for a tile, so they must divide a row evenly.
    per_row = image.width // _UNIT
    interval = max(n for n in range(1, _MAX_UNITS_PER_TILE + 1) if per_row % n == 0)
    jpeg = io.BytesIO()
    image.save(jpeg, "JPEG", quality=90, subsampling=0, restart_marker_blocks=interval)
    pixels_per_cm: list[float] = [round(1e7 / mpp), 1000]
    return [
        (256, _LONG, [image.width]),
        (257, _LONG, [image.height]),
        (258, _SHORT, [8, 8, 8]),  # bits per sample
        (259, _SHORT, [7]),  # JPEG compression
        (262, _SHORT, [6]),  # YCbCr
        (271, _ASCII, list(b"Hamamatsu\0")),
        (273, _LONG, [_append(file, jpeg.getvalue())]),
        (277, _SHORT, [3]),  # samples per pixel
        (278, _LONG, [image.height]),  # rows per strip
        (279, _LONG, [jpeg.tell()]),
        (282, _RATIONAL, pixels_per_cm),
        (283, _RATIONAL, pixels_per_cm),
        (296, _SHORT, [3]),  # resolution unit: centimetre
        (530, _SHORT, [1, 1]),  # no chroma subsampling
        (65420, _LONG, [1]),  # marks the file as NDPI
        (65421, _FLOAT, [10 / mpp]),  # lens
        (65422, _SLONG, [offset_nm[0]]),
        (65423, _SLONG, [offset_nm[1]]),
        (65424, _SLONG, [0]),  # focal plane
    ]


def _append(file: BinaryIO, data: bytes) -> int:
    """Add `data` at the next even offset and return that offset."""
    file.write(bytes(file.seek(0, os.SEEK_END) % 2))
    start = file.tell()
    file.write(data)
    return start


def _append_directory(file: BinaryIO, fields: list[_Field], link: int) -> int:
    """Add a directory, point `link` at it, and return the position of its own link."""
    table = struct.pack("<H", len(fields))
    for tag, kind, values in fields:
        data = struct.pack(f"<{len(values)}{_PACKING[kind]}", *values)
        if len(data) > 4:
            data = struct.pack("<I", _append(file, data))
        count = len(values) // 2 if kind == _RATIONAL else len(values)
        table += struct.pack("<HHI4s", tag, kind, count, data)
    # Unlike TIFF: an 8-byte link, then the high 32 bits of every field's value.
    start = _append(file, table + bytes(8 + 4 * len(fields)))
    file.seek(link)
    file.write(struct.pack("<Q", start))
    return start + len(table)
