"""What a backend hands to `Slide`: metadata, and layers that decode one fixed tile at a time."""

from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from steadyslide.errors import SlideError
from steadyslide.geometry import Box, Pixels

WHITE = 255
# A whole 50 × 75 mm glass at 0.17 µm/px is 441,000 px long and has 1.3e11 pixels.
MAX_SIDE = 1_000_000
MAX_PIXELS = 2e11
# The most that is ever decoded in one piece: a whole PNG, or one strip or tile of a TIFF.
MAX_PIECE_PIXELS = 500_000_000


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
        width, height = self.tile_width, self.tile_height
        return [
            Box(x, y, width, height).clipped(self.box)
            for y in range(box.y - box.y % height, box.bottom, height)
            for x in range(box.x - box.x % width, box.right, width)
        ]


@dataclass
class Source:
    """An open file. `layers` may hold more resolutions than the file's own `levels`."""

    format: str
    levels: list[Level]
    layers: list[Layer]
    mpp: tuple[float, float] | None = None
    icc_profile: bytes | None = None
    bounds_origin: tuple[int, int] = (0, 0)
    centre_offset_nm: tuple[int, int] | None = None
    fluorescence: str | None = None
    resources: ExitStack = field(default_factory=ExitStack)


def require_plausible_size(path: Path, width: int, height: int) -> None:
    if min(width, height) < 1 or max(width, height) > MAX_SIDE or width * height > MAX_PIXELS:
        raise SlideError(
            f"{path} claims to be {width:,} × {height:,} px, which no slide is. "
            "Its header is probably damaged: copy or export it again."
        )


def require_decodable_piece(path: Path, width: int, height: int) -> None:
    if width * height > MAX_PIECE_PIXELS:
        raise SlideError(
            f"{path} stores {width:,} × {height:,} px in one piece; the limit is "
            f"{MAX_PIECE_PIXELS:,} px. If that size is real, save it as a tiled TIFF."
        )
