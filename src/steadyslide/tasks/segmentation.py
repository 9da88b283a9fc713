"""A model's result on a whole slide."""

from array import array
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray
from shapely.geometry.base import BaseGeometry

from steadyslide.core.drawing import class_colour
from steadyslide.core.geometry import Box, Grid, Pixels
from steadyslide.core.raster import Raster
from steadyslide.data.labels.base import TARGET
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.results.summary import Amount
from steadyslide.models.card import ModelCard
from steadyslide.models.steadiness import Steadiness
from steadyslide.tasks.prediction import Records


def mask_values(card: ModelCard) -> Pixels:
    """Return each class's value in the mask: its number, but 255 for a lone target."""
    count = len(card.classes)
    return np.array([0, 255] if count == 2 else range(count), np.uint8)


@dataclass(frozen=True)
class Segmentation:
    card: ModelCard
    size: tuple[int, int]  # of level 0
    pixel_um2: float  # of level 0; 1 for a model of native pixels
    probability: Raster
    mask: Raster  # holds `mask_values`
    tissue_cells: int
    class_cells: NDArray[np.int64]  # by class
    records: Records  # sorted by their second column, then their first
    out_of_domain: str | None
    steadiness: Steadiness

    @property
    def grid(self) -> Grid:
        return self.mask.grid

    @property
    def mask_values(self) -> Pixels:
        return mask_values(self.card)

    def window(self, grid: Grid, box: Box) -> Pixels:
        """Return TARGET or OTHER, as labels do."""
        return (self.mask.window(grid, box) > 0) * np.uint8(TARGET)

    def classes(self, grid: Grid, box: Box) -> Pixels:
        return np.asarray(self.mask.window(grid, box) // self.mask_values[1])

    def shape(self, geometry: BaseGeometry, number: int, **measured: float) -> Shape:
        """With a measurement, it is a detection."""
        colour = "#" + bytes(class_colour(number)).hex()
        return Shape(geometry, self.card.classes[number], colour, measured, bool(measured))

    def mm2(self, cells: int) -> float | None:
        cell_px = self.grid.scale_x * self.grid.scale_y
        return cells * cell_px * self.pixel_um2 / 1e6 if self.card.mpp else None

    def area(self, cells: int) -> Amount:
        if (mm2 := self.mm2(cells)) is not None:
            return Amount(area_mm2=round(mm2, 6))
        return Amount(area_mm2=None, area_px=round(cells * self.grid.scale_x * self.grid.scale_y))

    def count(self, count: int) -> Amount:
        tissue = self.mm2(self.tissue_cells)
        return Amount(count=count, count_per_mm2=round(count / tissue, 2) if tissue else None)


@dataclass
class Detections:
    """Counts the shapes that pass, and notes each detection's class, centre and measurement."""

    classes: Sequence[str]
    shapes: int = 0
    _values: "array[float]" = field(default_factory=lambda: array("d"))

    def passing(self, shapes: Iterable[Shape]) -> Iterator[Shape]:
        for shape in shapes:
            self.shapes += 1
            if shape.is_detection:
                centre, number = shape.geometry.centroid, self.classes.index(str(shape.name))
                self._values.extend([number, centre.x, centre.y, *shape.measurements.values()])
            yield shape

    @property
    def rows(self) -> NDArray[np.float64]:
        return np.array(self._values).reshape(-1, 4)

    def table(self, column: str) -> Iterator[Sequence[object]]:
        yield "class", "x", "y", column
        for number, x, y, value in zip(*[iter(self._values)] * 4, strict=True):
            yield self.classes[int(number)], round(x, 2), round(y, 2), value

    def measurements(self, classes: Sequence[int]) -> NDArray[np.float64]:
        rows = self.rows
        return rows[np.isin(rows[:, 0], classes), 3]
