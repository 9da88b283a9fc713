"""Small slides with known pixels."""

import re
from unittest import mock

import cv2
import numpy as np
import tifffile

from steadyslide.core.geometry import Box
from steadyslide.data.demo import ndpi
from steadyslide.io.slides.slide import open_slide

GLASS = (243, 242, 244)


def picture(width=520, height=392, seed=0):
    """Return smooth, colourful noise that JPEG keeps well."""
    coarse = np.random.default_rng(seed).integers(40, 250, (height // 12, width // 12, 3), np.uint8)
    return cv2.resize(coarse, (width, height), interpolation=cv2.INTER_CUBIC)


def write_svs(path, rgb, mpp=0.5, downsamples=(1, 4), compression="jpeg", **options):
    height, width = rgb.shape[:2]
    with tifffile.TiffWriter(path) as tiff:
        for factor in downsamples:
            kept = rgb[: height - height % factor, : width - width % factor]
            size = (width // factor, height // factor)
            tiff.write(
                cv2.resize(kept, size, interpolation=cv2.INTER_AREA),
                tile=(240, 240),
                compression=compression,
                description=f"Aperio Image Library|AppMag = 20|MPP = {mpp}",
                metadata=None,
                **options,
            )
    return path


def write_indexed_ndpi(path, rgb):
    """Write an NDPI that lists its restart intervals, as a scanner's does, unlike the demo's."""
    append_level = ndpi._append_level

    def with_index(file, *level):
        fields = append_level(file, *level)
        file.flush()
        (start,) = next(values for tag, _, values in fields if tag == 273)
        jpeg = path.read_bytes()[start:]
        # Coded data follows the scan's header of 14 bytes, and each restart marker.
        markers = re.finditer(rb"\xff\xda\x00\x0c.{10}|\xff[\xd0-\xd7]", jpeg, re.DOTALL)
        return [*fields, (65426, 4, [marker.end() for marker in markers])]

    with mock.patch.object(ndpi, "_append_level", with_index):
        ndpi.write_ndpi(path, rgb, 0.5)
    return path


def damage(path, segment, page=0, kept=0.5):
    """Overwrite the end of one tile or strip with zeros, as a failed copy does."""
    with tifffile.TiffFile(path) as tiff:
        offset = tiff.pages[page].dataoffsets[segment]
        count = tiff.pages[page].databytecounts[segment]
    with path.open("r+b") as file:
        file.seek(offset + int(count * kept))
        file.write(bytes(count - int(count * kept)))


def read_all(path):
    with open_slide(path) as slide:
        return slide.read(slide.overview_grid(10**6), slide.box)


def difference(a, b):
    assert a.shape == b.shape
    return np.abs(a.astype(int) - b)


def stained(width=520, height=392):
    """Return pink and purple tissue beside glass."""
    density = picture(width, height)[..., :2] / 255 @ [(0.65, 0.7, 0.29), (0.07, 0.99, 0.11)]
    density[:, : width // 3] = 0
    return np.rint(GLASS * np.exp(-density)).astype(np.uint8)


def padded_level(rgb, factor, tile=128):
    """Return a reduction that is filled up with white to whole tiles."""
    level = cv2.resize(rgb, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    padding = [(0, -side % tile) for side in level.shape[:2]]
    return np.pad(level, [*padding, (0, 0)], constant_values=255)


def error_at(path, factor, rgb, mpp=0.5):
    """Return how far a coarse read is from the same reduction of the true pixels."""
    expected = cv2.resize(rgb, None, fx=1 / factor, fy=1 / factor, interpolation=cv2.INTER_AREA)
    with open_slide(path, mpp) as slide:
        pixels = slide.read(slide.grid(mpp * factor), Box(0, 0, *expected.shape[1::-1]))
    return difference(pixels, expected).mean()
