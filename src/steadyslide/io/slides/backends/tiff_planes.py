"""The pixels of one TIFF level, whatever its compression and layout."""

import math
from contextlib import ExitStack, suppress
from functools import partial

import numpy as np
from tifffile import PHOTOMETRIC, TIFF, TiffPage

from steadyslide.core.geometry import Box, Pixels
from steadyslide.io.slides.backends.base import (
    DamagedTileError,
    Layer,
    Level,
    require_decodable_piece,
)
from steadyslide.io.slides.backends.jpeg import (
    START,
    decode_jpeg,
    is_rgb_jpeg,
    jpeg_layers,
    stream_head,
)
from steadyslide.io.slides.backends.storage import TILE_HEIGHT, TILE_WIDTH, SharedFile, Spool
from steadyslide.io.slides.colour import Samples, full_scale, to_rgb

MIN_BAND_HEIGHT = 32
BIT_DEPTH_PROBES = 8


class Planes:
    """One page, or one page per channel. A segment is a tile or a strip."""

    def __init__(self, file: SharedFile, pages: list[TiffPage]) -> None:
        self.pages = pages
        self._file = file
        self._key = key = pages[0]
        self.size = (key.imagewidth, key.imagelength)
        self._box = Box(0, 0, *self.size)
        self._width = key.tilewidth or key.imagewidth
        self._height = key.tilelength or min(key.rowsperstrip, key.imagelength)
        self._across = math.ceil(key.imagewidth / self._width)
        self._segments = self._across * math.ceil(key.imagelength / self._height)
        self._separate, _, _, _, self._interleaved = key.shaped
        self._is_raw = not key.is_tiled and all(page.is_final for page in pages)
        self._palette = key.colormap if key.photometric == PHOTOMETRIC.PALETTE else None
        self._dtype = np.dtype(key.dtype)
        self._require_decodable()
        key.init_decode()

    def _require_decodable(self) -> None:
        key = self._key
        photometric = PHOTOMETRIC(key.photometric)
        is_known = photometric <= PHOTOMETRIC.PALETTE or photometric == PHOTOMETRIC.SEPARATED
        if not (is_known or is_rgb_jpeg(key) or key.compression in TIFF.IMAGE_COMPRESSIONS):
            raise ValueError(f"its colours are stored as {photometric.name}, not as RGB or grey")
        if key.compression not in TIFF.DECOMPRESSORS:
            raise ValueError(f"its compression ({key.compression}) is unknown")
        listed = min(min(len(page.dataoffsets), len(page.databytecounts)) for page in self.pages)
        too_short = self._is_raw and key.nbytes > self._file.size
        if too_short or listed < self._segments * self._separate:
            raise ValueError(f"it claims {self.size[0]:,} × {self.size[1]:,} px but holds fewer")
        if not self._is_raw:
            pixel_bytes = len(self.pages) * key.samplesperpixel * self._dtype.itemsize
            require_decodable_piece(self._file.path, self._width, self._height, pixel_bytes)

    def full_scale(self) -> float:
        """Return the sample value that means white, from a few places if the depth leaves doubt."""
        if self._key.bitspersample <= 8:
            return float(2**self._key.bitspersample - 1)
        height = min(self._height, TILE_HEIGHT) if self._is_raw else self._height
        rows, peaks = math.ceil(self._box.height / height), [0.0]
        for probe in range(BIT_DEPTH_PROBES):
            column, row = (probe * count // BIT_DEPTH_PROBES for count in (self._across, rows))
            box = Box(column * self._width, row * height, self._width, height).clipped(self._box)
            with suppress(DamagedTileError):
                peaks.append(float(self._samples(box, blank=0).max()))
            if rows * self._across == 1:
                break
        return full_scale(np.array(peaks, self._dtype))

    def layers(self, level: Level, scale: float, resources: ExitStack) -> list[Layer]:
        decode = partial(self._rgb, scale)
        if self._is_raw:
            return [Layer(level, TILE_WIDTH, TILE_HEIGHT, decode)]
        if self._key.is_tiled:
            layers = jpeg_layers(self._file, self._key, level)
            return layers or [Layer(level, self._width, self._height, decode)]
        band_height = math.ceil(MIN_BAND_HEIGHT / self._height) * self._height
        return [Spool(level, band_height, decode, resources).layer]

    def _rgb(self, scale: float, box: Box) -> Pixels:
        key = self._key
        is_inverted = key.photometric in (PHOTOMETRIC.MINISWHITE, PHOTOMETRIC.SEPARATED)
        samples = self._samples(box, blank=0 if is_inverted else scale)
        if self._palette is not None:
            return to_rgb(self._palette.T[samples[..., 0]], full_scale(self._palette))
        if key.photometric == PHOTOMETRIC.SEPARATED:
            return to_rgb((scale - samples[..., :3]) * (1 - samples[..., 3:4] / scale), scale)
        if is_inverted:
            return to_rgb(scale - samples, scale)
        if key.extrasamples == (1,):  # alpha that is already multiplied in
            return to_rgb(samples[..., :-1] + (scale - samples[..., -1:]), scale)
        has_padding = key.photometric == PHOTOMETRIC.RGB and not any(key.extrasamples)
        return to_rgb(samples[..., : 3 if has_padding else 4], scale)

    def _samples(self, box: Box, blank: float) -> Samples:
        """Return (rows, columns, channels) of one tile, whole strips, or any box of raw data."""
        channels = []
        try:
            for page in self.pages:
                for plane in range(self._separate):
                    if self._is_raw:
                        channels.append(self._raw(page, plane, box))
                        continue
                    parts = [
                        self._segment(page, plane, box.x, y, blank)[: box.bottom - y, : box.width]
                        for y in range(box.y, box.bottom, self._height)
                    ]
                    channels.append(_joined(parts, axis=0))
        # Each of imagecodecs' decoders has an error of its own, derived from RuntimeError.
        except (ValueError, RuntimeError) as error:
            raise DamagedTileError from error
        samples = _joined(channels, axis=2)
        if samples.shape[:2] != (box.height, box.width):
            raise DamagedTileError
        return samples

    def _raw(self, page: TiffPage, plane: int, box: Box) -> Samples:
        row_bytes = self._box.width * self._interleaved * self._dtype.itemsize
        rows = np.memmap(
            self._file.path,
            self._dtype.newbyteorder(page.parent.byteorder),
            mode="r",
            offset=page.dataoffsets[0] + (plane * self._box.height + box.y) * row_bytes,
            shape=(box.height, self._box.width, self._interleaved),
        )
        return np.array(rows[:, box.x : box.right], self._dtype)

    def _segment(self, page: TiffPage, plane: int, x: int, y: int, blank: float) -> Samples:
        index = plane * self._segments + y // self._height * self._across + x // self._width
        data = self._file.read(page.dataoffsets[index], page.databytecounts[index])
        if not data:
            return np.full((self._height, self._width, self._interleaved), blank, self._dtype)
        if is_rgb_jpeg(page):
            stream = stream_head(page) + data[len(START) :]
            return decode_jpeg(stream, self._width * (self._height + 16))
        samples, _, _ = self._key.decode(data, index, jpegtables=page.jpegtables)
        return np.asarray(samples).squeeze(axis=0)


def _joined(parts: list[Samples], axis: int) -> Samples:
    return parts[0] if len(parts) == 1 else np.concatenate(parts, axis)
