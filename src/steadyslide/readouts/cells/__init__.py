"""CD3 and CD8: counts and densities of stained cells in each compartment."""

from typing import ClassVar

import numpy as np
import shapely
from pydantic import Field

from steadyslide.core.geometry import Mask, Microns, Pixels
from steadyslide.io.annotations.shapes import Shape
from steadyslide.readouts.cells.detection import detect_cells
from steadyslide.readouts.compartments import Compartment
from steadyslide.readouts.readout import Figures, Measurement, Readout
from steadyslide.readouts.slide_map import SlideMap
from steadyslide.readouts.stains import Stains


class CellFigures(Figures):
    template = "cells/page.html"
    colours: ClassVar = {"epithelium": "#e69f00", "band": "#0072b2", "stroma": "#333333"}

    cells: dict[str, int] = Field(
        description="In the `epithelium`, the stromal `band` beside it, and the remaining `stroma`."
    )
    cells_per_mm2: dict[str, float | None] = Field(description="The density in each of them.")
    area_mm2: dict[str, float] = Field(description="The area of each of them.")

    def lines(self, marker: str) -> list[str]:
        return [f"{sum(self.cells.values()):,} {marker} cells"] + [
            f"{name}: {self.cells[name]:,} ({density:,.0f} per mm²)"
            for name, density in self.cells_per_mm2.items()
            if density is not None
        ]


class CellDensity(Readout):
    section = "cells"
    figures = CellFigures
    counts_cells = True
    max_mpp = 1.5
    close_up = Microns(160)
    opacity = 0

    min_dab: float = Field(0.12, gt=0, le=2, description="The mean density over a stained cell.")
    min_contrast: float = Field(0.11, ge=0, description="A cell's DAB above its background.")
    band_um: float = Field(100, gt=0, le=1000, description="The width of the stromal band.")

    @property
    def band(self) -> Microns:
        return Microns(self.band_um)

    def detect(self, stains: Stains, compartments: Pixels) -> Mask:
        return detect_cells(
            stains, compartments != Compartment.EXCLUDED, self.min_dab, self.min_contrast
        )

    def measure(self, slide: SlideMap, marker: str) -> Measurement:
        figures, regions, cells = CellFigures(cells={}, cells_per_mm2={}, area_mm2={}), [], []
        for name, colour in figures.colours.items():
            compartment = Compartment[name.upper()]
            points = slide.microns.to_level0(slide.cells[slide.cells[:, 2] == compartment, :2])
            figures.cells[name] = len(points)
            figures.area_mm2[name] = area = slide.area_mm2(compartment)
            figures.cells_per_mm2[name] = round(len(points) / area, 1) if area else None
            if outlines := slide.outlines(compartment):
                region = slide.to_level0(shapely.MultiPolygon(outlines))
                regions.append(Shape(region, name, colour, {k: v[name] or 0 for k, v in figures}))
            cells += [
                Shape(point, f"{marker}: {name}", colour, is_detection=True)
                for point in np.asarray(shapely.points(points))
            ]
        return Measurement(figures, regions + cells, np.c_[slide.cells[:, :2], np.ones(len(cells))])
