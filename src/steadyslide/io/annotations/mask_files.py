"""Mask images as blocks of values, so that a huge TIFF is never decoded whole."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from steadyslide.io.slides.backends.base import require_decodable_piece, require_plausible_size

Values = NDArray[np.integer[Any]]

_CACHED_PIXELS = 32 << 20
_UM_PER_TIFF_UNIT = {2: 25_400, 3: 10_000}


@dataclass(frozen=True)
class MaskFile:
    width: int
    height: int
    block_width: int
    block_height: int
    fetch: Callable[[int], Hashable]  # a block as stored, by its number row by row
    decode: Callable[[Any], Values]
    is_colour: bool  # then a value is the bytes R, G, B, 255, lowest first; 0 if transparent
    palette: NDArray[np.uint8] | None = None  # (n, 3)
    mpp: tuple[float, float] | None = None
    is_result: bool = False  # written by `segment`


def open_mask_file(path: Path) -> MaskFile:
    with path.open("rb") as file:
        is_tiff = file.read(2) in (b"II", b"MM")
    return _open_tiff(path) if is_tiff else _open_plain(path)


def _open_plain(path: Path) -> MaskFile:
    from PIL import BmpImagePlugin, GifImagePlugin, PngImagePlugin

    # Image.open would refuse a large mask, by a limit that is set for the whole process.
    readers = {b"\x89": PngImagePlugin.PngImageFile, b"B": BmpImagePlugin.BmpImageFile}
    with path.open("rb") as file:
        reader = readers.get(file.peek(1)[:1], GifImagePlugin.GifImageFile)
        image = reader(file)
        require_decodable_piece(path, *image.size, 1 if image.mode in ("1", "L", "P") else 4)
        values = _to_values(np.asarray(image).reshape(image.height, image.width, -1))
        colours = image.getpalette() if image.mode == "P" else None
    palette = np.array(colours, np.uint8).reshape(-1, 3) if colours else None
    is_colour = len(image.getbands()) > 2
    return MaskFile(*image.size, *image.size, lambda _: None, lambda _: values, is_colour, palette)


def _open_tiff(path: Path) -> MaskFile:
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        page = tiff.pages.first
        if page.compression in (tifffile.COMPRESSION.JPEG, tifffile.COMPRESSION.OJPEG):
            raise ValueError("JPEG compression has changed its values, and a mask must be lossless")
        size = page.imagewidth, page.imagelength
        block = (page.tilewidth, page.tilelength) if page.is_tiled else (size[0], page.rowsperstrip)
        require_plausible_size(path, *size)
        channels = page.samplesperpixel
        require_decodable_piece(path, *block, channels * -(-page.bitspersample // 8))
        if channels > 4 or tiff.series[0].size > size[0] * size[1] * channels:
            raise ValueError("it is a stack of images, and a mask is one image")
        count = -(-size[0] // block[0]) * -(-size[1] // block[1])
        planes = page.shaped[0]
        if len(page.dataoffsets) != count * planes:
            raise ValueError("it holds fewer pixels than it claims")
        decode_segment, colours = page.decode, page.colormap
        microns = _UM_PER_TIFF_UNIT.get(page.resolutionunit, 0)
        per_x, per_y = page.resolution
    file_size = path.stat().st_size

    def fetch(number: int) -> tuple[int, tuple[bytes, ...]]:
        segments = []
        with path.open("rb") as file:
            for index in range(number, count * planes, count):
                file.seek(page.dataoffsets[index])
                segments.append(file.read(min(page.databytecounts[index], file_size)))
        # Blocks with equal bytes decode alike, but for the last strip, which can be shorter.
        return number if number == count - 1 else 0, tuple(segments)

    @lru_cache(max(_CACHED_PIXELS // (block[0] * block[1]), 1))
    def decode(stored: tuple[int, tuple[bytes, ...]]) -> Values:
        number, segments = stored
        decoded = [decode_segment(segment or None, number) for segment in segments]
        samples = [
            np.zeros(shape, np.uint8) if data is None else data for data, _, shape in decoded
        ]
        return _to_values(np.concatenate(samples, axis=-1)[0])

    return MaskFile(
        *size,
        *block,
        fetch,
        decode,
        is_colour=channels > 2,
        palette=None if colours is None else (colours.T >> 8).astype(np.uint8),
        mpp=(microns / per_x, microns / per_y) if microns and per_x and per_y else None,
        is_result=page.software.lower().startswith("steadyslide"),
    )


def _to_values(samples: NDArray[Any]) -> Values:
    """Return (rows, columns, channels) as one number a pixel; transparent pixels are 0."""
    if samples.dtype.kind in "bf":
        with np.errstate(invalid="ignore"):
            whole = samples.astype(np.uint8 if samples.dtype.kind == "b" else np.int32)
        if not np.array_equal(whole, samples):
            raise ValueError("its values are not whole numbers, so they name no classes")
        samples = whole
    channels, values = samples.shape[-1], samples[..., 0]
    if channels > 2:
        if samples.dtype != np.uint8:
            raise ValueError("a mask of colours must have 8 bits in each channel")
        opaque = np.full((*values.shape, 4), 255, np.uint8)
        opaque[..., :3] = samples[..., :3]
        values = opaque.view("<u4")[..., 0]
    return values * (samples[..., -1] > 0) if channels in (2, 4) else values
