"""What a backend hands to `Slide`: metadata, and layers that decode one fixed tile at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from steadyslide.core.errors import SlideError
from steadyslide.core.geometry import Box, Pixels

# A whole 50 × 75 mm glass at 0.17 µm/px is 441,000 px long and has 1.3e11 pixels.
MAX_SIDE = 1_000_000
MAX_PIXELS = 2e11
# The most that is decoded in one piece: a whole PNG, or one strip or tile of a TIFF.
MAX_PIECE_BYTES = 1.7e9


class DamagedTileError(Exception):
    """One tile can't be decoded; the rest of the slide may be sound."""


class Level(NamedTuple):
    width: int
    height: int
    downsample: float


@dataclass(frozen=True, eq=False)
class Layer:
    """One resolution. `decode` takes a tile's box and returns RGB pixels of at least that size."""

    level: Level
    tile_width: int
    tile_height: int
    decode: Callable[[Box], Pixels]

    @property
    def box(self) -> Box:
        return Box(0, 0, self.level.width, self.level.height)

    def tiles(self, box: Box) -> list[Box]:
        width, height, limits = self.tile_width, self.tile_height, self.box
        return [
            Box(x, y, width, height).clipped(limits)
            for y in range(box.y - box.y % height, box.bottom, height)
            for x in range(box.x - box.x % width, box.right, width)
        ]


@dataclass(frozen=True)
class Source:
    """An open file. `layers` may outnumber its `levels`; of two at one scale, the later is used."""

    format: str
    levels: list[Level]
    layers: list[Layer]
    mpp: tuple[float, float] | None
    icc_profile: bytes | None
    bounds_origin: tuple[int, int] = (0, 0)
    bounds_size: tuple[float, float] | None = None
    centre_offset_nm: tuple[int, int] | None = None
    fluorescence: str | None = None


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


def require_decodable_piece(path: Path, width: int, height: int, pixel_bytes: int) -> None:
    if width * height * max(pixel_bytes, 3) > MAX_PIECE_BYTES:
        raise SlideError(
            f"{path} claims {width:,} × {height:,} px in one piece, which would take more than "
            f"{MAX_PIECE_BYTES / 1e9} GB to decode. If that size is real, save it as a tiled TIFF."
        )


def unreadable(path: Path, cause: object) -> SlideError:
    return SlideError(
        f"{path} is unreadable: {cause}. Copy or export it again, with any companion files."
    )


def has_tiff_signature(path: Path) -> bool:
    with path.open("rb") as file:
        return file.read(4) in (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
