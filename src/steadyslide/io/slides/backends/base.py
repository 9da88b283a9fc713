"""What a format hands to `Slide`: metadata, and layers that decode one fixed tile at a time."""

from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from steadyslide.core.errors import SlideError
from steadyslide.core.geometry import Box, Pixels

# A whole 50 × 75 mm glass at 0.17 µm/px is 441,000 px long and has 1.3e11 pixels.
MAX_SIDE = 1_000_000
MAX_PIXELS = 2e11
# The most that is decoded at once: a whole PNG, or one strip or tile of a TIFF.
MAX_DECODED_BYTES = 1.7e9
# For images that are not stored in tiles.
TILE_SIZE = 1024, 256


class DamagedTileError(ValueError):
    """One tile can't be decoded; the rest of the slide may be sound."""


class Level(NamedTuple):
    width: int
    height: int
    downsample: float

    @property
    def box(self) -> Box:
        return Box(0, 0, self.width, self.height)


class Layer(NamedTuple):
    """One resolution. `decode` takes a tile's box and returns RGB pixels of at least that size."""

    level: Level
    tile_size: tuple[int, int]
    decode: Callable[[Box], Pixels]

    def read(self, box: Box) -> Pixels:
        return assembled(box, tiles_under(box, self.tile_size, self.level.box), self.decode)


@dataclass(frozen=True)
class Source:
    """An open file. `layers` may outnumber its `levels`; of two at one scale, the later is used."""

    format: str
    levels: list[Level]
    layers: list[Layer]
    mpp: tuple[float, float] | None  # as stored, believable or not
    icc_profile: bytes | None
    bounds: Box | None = None  # the scanned area
    centre_offset_nm: tuple[int, int] | None = None
    fluorescence: str | None = None


@dataclass(frozen=True)
class SlideFormat:
    title: str  # in messages and in the manual
    suffixes: tuple[str, ...]  # by which a folder is searched
    recognises: Callable[[Path], bool]
    open: Callable[[Path, ExitStack], Source]
    files: Callable[[Path], list[Path]] = lambda path: [path]  # with its companion files


def starts_with(path: Path, *signatures: bytes) -> bool:
    with path.open("rb") as file:
        return file.read(max(map(len, signatures))).startswith(signatures)


def tiles_under(box: Box, tile_size: tuple[int, int], image: Box) -> list[Box]:
    width, height = tile_size
    return [
        Box(x, y, width, height).clipped(image)
        for y in range(box.y - box.y % height, box.bottom, height)
        for x in range(box.x - box.x % width, box.right, width)
    ]


def assembled(box: Box, tiles: Iterable[Box], decode: Callable[[Box], Pixels]) -> Pixels:
    pixels = np.empty((box.height, box.width, 3), np.uint8)
    for tile in tiles:
        part = tile.clipped(box)
        pixels[part.within(box)] = decode(tile)[part.within(tile)]
    return pixels


def level_of(full_size: tuple[int, int], width: int, height: int) -> Level:
    """Describe a level; one that is a whole factor smaller but for rounding has that factor."""
    full_width, full_height = full_size
    ratio = (full_width + full_height) / (width + height)
    whole = max(round(ratio), 1)
    is_whole = abs(full_width / whole - width) <= 1 and abs(full_height / whole - height) <= 1
    return Level(width, height, float(whole) if is_whole else ratio)


def require_plausible_size(path: Path, width: int, height: int) -> None:
    if min(width, height) < 1 or max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise SlideError(
            f"{path} claims to be {width:,} × {height:,} px, which no slide is. "
            "Its header is probably damaged: copy or export it again."
        )


def require_decodable_size(path: Path, width: int, height: int, pixel_bytes: int) -> None:
    if width * height * max(pixel_bytes, 3) > MAX_DECODED_BYTES:
        raise SlideError(
            f"{path} claims {width:,} × {height:,} px in one block, which would take more than "
            f"{MAX_DECODED_BYTES / 1e9} GB to decode. If the size is real, save it as a tiled TIFF."
        )


def unreadable(path: Path, cause: object) -> SlideError:
    return SlideError(
        f"{path} is unreadable: {cause}. Copy or export it again, with any companion files."
    )
