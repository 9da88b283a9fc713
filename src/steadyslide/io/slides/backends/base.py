"""What a format hands to `Slide`: metadata, and layers that decode one fixed tile at a time."""

import math
from collections.abc import Callable, Iterable
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np

from steadyslide.core.errors import SlideError
from steadyslide.core.geometry import Box, MicronsPerPx, Pixels

# A whole 50 × 75 mm glass at 0.17 µm/px is 441,000 px long and has 1.3e11 pixels.
MAX_SIDE = 1_000_000
MAX_PIXELS = 2e11
# The most that is decoded at once: a whole PNG, or one strip or tile of a TIFF.
MAX_DECODED_BYTES = 1.7e9
# For images that are not stored in tiles.
TILE_SIZE = 1024, 256
# Above 20 µm/px lie the resolutions of screens and printers: 72, 96, 300 and 1,200 dpi.
MIN_MPP, MAX_STORED_MPP = 0.01, 20.0

CONVERT = "Convert it to OME-TIFF, with QuPath, bfconvert or the scanner's software"
STACK_WARNING = "%s holds a stack of images; only the first is read."

PixelSize = tuple[MicronsPerPx, MicronsPerPx]  # x and y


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


class Scene(NamedTuple):
    """One of a file's images: a scan, or a label or an overview."""

    name: str
    box: Box
    mpp: tuple[float, float] | None
    open: Callable[[], Source]
    tile_size: tuple[int, int] = (0, 0)  # to which it may be padded


@dataclass(frozen=True)
class SlideFormat:
    title: str  # in messages and in the manual
    suffixes: tuple[str, ...]  # by which a folder is searched
    recognises: Callable[[Path], bool]
    open: Callable[[Path, ExitStack], Source | list[Scene]]
    files: Callable[[Path], list[Path]] = lambda path: [path]  # with its companion files
    has_scenes: bool = False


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


def believable(mpp: tuple[float, float] | None) -> PixelSize | None:
    if mpp and all(MIN_MPP <= size <= MAX_STORED_MPP for size in mpp):
        return MicronsPerPx(mpp[0]), MicronsPerPx(mpp[1])
    return None


def whole_factor(full: Box, reduced: Box) -> int | None:
    """Return how many times smaller an image is, if that is a whole number but for rounding."""
    factor = max(round(sum(full) / sum(reduced)), 1)
    is_whole = all(abs(a / factor - b) <= 1 for a, b in zip(full, reduced, strict=True))
    return factor if is_whole else None


def covers(full: Box, reduced: Box, scale: float, tile_size: tuple[int, int]) -> bool:
    """Whether an image spans `full` at that scale, where either may be padded to whole tiles."""
    return scale > 1.01 and all(
        -1 - (tile / scale if tile and not whole % tile else 0) <= own - whole / scale <= tile + 1
        for whole, own, tile in zip(full[2:], reduced[2:], tile_size, strict=True)
    )


def level_of(
    full: Box, own: Box, tile_size: tuple[int, int], stated: float = 1, is_similar: bool = True
) -> Level | None:
    """Describe a level by the scale that its metadata state, or else by its size.

    Return None for one that may be padded and states no scale: the finer levels serve for it.
    """
    ratio = float(whole_factor(full, own) or sum(full) / sum(own))
    if covers(full, own, stated, tile_size):
        # Resolutions are often rounded, and sizes are exact unless they are padded.
        if not is_similar or abs(stated / ratio - 1) > 0.001:
            ratio = float(round(stated)) if abs(stated / round(stated) - 1) < 0.005 else stated
        return Level(own.width, own.height, ratio)
    is_padded = all(tile and not side % tile for side, tile in zip(own[2:], tile_size, strict=True))
    if not is_similar or (is_padded and not math.log2(ratio).is_integer()):
        return None
    return Level(own.width, own.height, ratio)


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


def unsupported(path: Path, cause: object, advice: str = CONVERT) -> SlideError:
    return SlideError(f"{path} is not supported: {cause}. {advice}.")


def needs_extra(path: Path, extra: str) -> SlideError:
    advice = f'In a clone of Steadyslide, run: pip install ".[{extra}]". Or c{CONVERT[1:]}'
    return unsupported(path, f"reading it takes the extra `{extra}`", advice)


def multichannel(path: Path, channels: int) -> SlideError:
    return SlideError(
        f"{path} is a fluorescence or multi-channel image, with {channels} channels. "
        "Steadyslide reads brightfield slides: give an RGB scan."
    )
