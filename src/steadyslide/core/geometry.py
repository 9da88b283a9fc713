"""Units, grids, boxes and the transforms between them: pure arithmetic that needs no slide."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from typing import NamedTuple, NewType

import numpy as np
from numpy.typing import NDArray

Pixels = NDArray[np.uint8]
Mask = NDArray[np.bool_]
Floats = NDArray[np.float32]
Points = NDArray[np.float64]  # rows of x and y

Microns = NewType("Microns", float)
SquareMicrons = NewType("SquareMicrons", float)
MicronsPerPx = NewType("MicronsPerPx", float)
Level0Px = NewType("Level0Px", int)  # a slide's own pixels
ModelPx = NewType("ModelPx", int)  # pixels at a model's µm/px
Cells = NewType("Cells", float)  # values of a model's output map


class Box(NamedTuple):
    """A rectangle in the pixels of some grid."""

    x: int
    y: int
    width: int
    height: int

    @property
    def right(self) -> int:
        return self.x + self.width

    @property
    def bottom(self) -> int:
        return self.y + self.height

    @property
    def is_empty(self) -> bool:
        return self.width <= 0 or self.height <= 0

    @property
    def area(self) -> int:
        return self.width * self.height

    def expanded(self, margin: int) -> "Box":
        return Box(
            self.x - margin, self.y - margin, self.width + 2 * margin, self.height + 2 * margin
        )

    def clipped(self, limits: "Box") -> "Box":
        x, y = max(self.x, limits.x), max(self.y, limits.y)
        right, bottom = min(self.right, limits.right), min(self.bottom, limits.bottom)
        return Box(x, y, max(right - x, 0), max(bottom - y, 0))

    def coarsened(self, factor: int) -> "Box":
        """Return the smallest box that covers this one on a grid `factor` times coarser."""
        x, y = self.x // factor, self.y // factor
        return Box(x, y, math.ceil(self.right / factor) - x, math.ceil(self.bottom / factor) - y)

    def refined(self, factor: int) -> "Box":
        return Box(*(value * factor for value in self))

    def within(self, outer: "Box") -> tuple[slice, slice]:
        """Return the (rows, columns) of this box in an array that holds `outer`."""
        return (
            slice(self.y - outer.y, self.bottom - outer.y),
            slice(self.x - outer.x, self.right - outer.x),
        )

    def blocks(self, side: int) -> Iterator["Box"]:
        """Cut into squares, row by row; those at the right and bottom are cut short."""
        for y in range(self.y, self.bottom, side):
            for x in range(self.x, self.right, side):
                yield Box(x, y, side, side).clipped(self)


@dataclass(frozen=True)
class Grid:
    """A raster laid over a slide from its top left corner: a model's pixels, or a map's cells.

    Column i covers level-0 x from i * scale_x to (i + 1) * scale_x, and rows likewise.
    """

    width: int
    height: int
    scale_x: float
    scale_y: float

    @classmethod
    def spanning(cls, level0: Box, scale_x: float, scale_y: float) -> "Grid":
        """Return the smallest grid of that scale that spans a slide."""
        width, height = round(level0.width / scale_x, 6), round(level0.height / scale_y, 6)
        return cls(max(math.ceil(width), 1), max(math.ceil(height), 1), scale_x, scale_y)

    @property
    def box(self) -> Box:
        return Box(0, 0, self.width, self.height)

    @property
    def scale(self) -> tuple[float, float]:
        return self.scale_x, self.scale_y

    def coarsened(self, factor: int) -> "Grid":
        _, _, width, height = self.box.coarsened(factor)
        return Grid(width, height, self.scale_x * factor, self.scale_y * factor)

    def whole_tiles(self, size: int) -> Box:
        """Return the tiles of that side that don't overhang the grid."""
        return Box(0, 0, self.width // size, self.height // size)

    def covering(self, level0: Box) -> Box:
        """Return the pixels of this grid that a level-0 box touches."""
        x, y = math.floor(level0.x / self.scale_x), math.floor(level0.y / self.scale_y)
        right, bottom = level0.right / self.scale_x, level0.bottom / self.scale_y
        return Box(x, y, math.ceil(right) - x, math.ceil(bottom) - y)

    def to_level0(self, points: Points) -> Points:
        return points * self.scale

    def from_level0(self, points: Points) -> Points:
        return points / self.scale

    def centres(self, box: Box, on: "Grid | None" = None) -> tuple[Points, Points]:
        """Return the x of each column's centre and the y of each row's, on level 0 or a grid."""
        other_x, other_y = on.scale if on else (1, 1)
        return (
            (np.arange(box.x, box.right) + 0.5) * (self.scale_x / other_x),
            (np.arange(box.y, box.bottom) + 0.5) * (self.scale_y / other_y),
        )


@dataclass(frozen=True)
class Resolution:
    """A model's units. With native pixels it has no `mpp`, and a pixel stands for a micrometre."""

    mpp: MicronsPerPx | None
    cell: ModelPx = ModelPx(1)

    @property
    def pixel_um(self) -> Microns:
        return Microns(self.mpp or 1)

    @property
    def cell_um(self) -> Microns:
        return Microns(self.pixel_um * self.cell)

    def pixels(self, length: Microns) -> float:
        return length / self.pixel_um

    def cells(self, length: Microns) -> Cells:
        return Cells(length / self.cell_um)

    def cell_count(self, area: SquareMicrons) -> float:
        return area / self.cell_um**2
