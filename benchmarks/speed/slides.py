"""Large JPEG slides, as Aperio's SVS and Hamamatsu's NDPI, written in seconds."""

import io
import re
import struct
from itertools import chain, cycle

import tifffile
from PIL import Image

from benchmarks.speed.pictures import CELL, MPP, Picture
from steadyslide.core.files import drafting, file_digest
from steadyslide.data.demo import ndpi
from steadyslide.io.slides.backends.jpeg import END, RESTARTS

# "large" has ten times the area of "base", within JPEG's limit of 65,500 px for an NDPI level.
SIZES = {
    "tiny": (4096, 4096),
    "base": (20_480, 19_456),
    "large": (61_440, 65_024),
    "flat": (100_096, 100_096),
}
FACTORS = 1, 4, 16
QUALITY = 80
NDPI_INTERVAL = 2048  # pixels of level 0 between restart markers
_FRAME = b"\xff\xc0\x00\x11\x08"


def slide(work, size, layout, suffix="svs", first_image=0):
    path = work / "slides" / f"{size}-{layout}-{first_image}.{suffix}"
    if not path.exists():
        write = {"svs": write_svs, "ndpi": write_ndpi}[suffix]
        with drafting(path) as draft:
            picture = Picture(*SIZES[size], layout, first_image)
            write(draft, picture, FACTORS[:1] if size == "flat" else FACTORS)
    file_digest(path)  # brings it into the page cache, whoever reads it first
    return path


def _jpeg(pixels, **options):
    stream = io.BytesIO()
    Image.fromarray(pixels).save(stream, "JPEG", quality=QUALITY, **options)
    return stream.getvalue()


def write_svs(path, picture, factors):
    with tifffile.TiffWriter(path, bigtiff=True) as tiff:
        for factor in factors:
            tiff.write(
                chain.from_iterable(picture.components(factor, CELL, CELL, _jpeg)),
                shape=(picture.height // factor, picture.width // factor, 3),
                dtype="uint8",
                tile=(CELL, CELL),
                compression="jpeg",
                photometric="ycbcr",
                subsampling=(2, 2),
                description=f"Aperio benchmark|AppMag = 20|MPP = {MPP}",
                metadata=None,
            )


def write_ndpi(path, picture, factors):
    with path.open("wb") as file:
        file.write(b"II*\0" + bytes(8))
        link = 4
        for factor in factors:
            link = ndpi._append_directory(file, _append_level(file, picture, factor), link)


def _intervals(pixels):
    """Return a JPEG's header, and its data for every eight rows."""
    stream = _jpeg(pixels, subsampling=0, restart_marker_rows=1)
    scan = stream.index(b"\xff\xda\x00\x0c") + 14
    return stream[:scan], re.split(rb"\xff[\xd0-\xd7]", stream[scan : -len(END)])


def _append_level(file, picture, factor):
    """A level is one JPEG. Its restart intervals stand alone, so they can be put in any order."""
    width, height = picture.width // factor, picture.height // factor
    rows = list(picture.components(factor, NDPI_INTERVAL // factor, CELL // factor, _intervals))
    before, _, after = rows[0][0][0].partition(_FRAME)
    start = ndpi._append(file, before + _FRAME + struct.pack(">HH", height, width) + after[4:])
    offsets, markers = [], cycle(RESTARTS)
    for row in rows:
        for interval in chain(*zip(*(intervals for _, intervals in row), strict=True)):
            offsets.append(file.tell() - start)
            file.write(interval + next(markers))
    file.seek(-len(END), 1)
    file.write(END)
    resolution = [round(1e4 / MPP / factor), 1]
    return [
        (256, ndpi._LONG, [width]),
        (257, ndpi._LONG, [height]),
        (258, ndpi._SHORT, [8, 8, 8]),
        (259, ndpi._SHORT, [7]),
        (262, ndpi._SHORT, [6]),
        (271, ndpi._ASCII, list(b"Hamamatsu\0")),
        (273, ndpi._LONG, [start]),
        (277, ndpi._SHORT, [3]),
        (278, ndpi._LONG, [height]),
        (279, ndpi._LONG, [file.tell() - start]),
        (282, ndpi._RATIONAL, resolution),
        (283, ndpi._RATIONAL, resolution),
        (296, ndpi._SHORT, [3]),
        (530, ndpi._SHORT, [1, 1]),
        (65420, ndpi._LONG, [1]),
        (65421, ndpi._FLOAT, [10 / MPP / factor]),
        (65424, ndpi._SLONG, [0]),
        (65426, ndpi._LONG, offsets),  # where each restart interval starts
    ]
