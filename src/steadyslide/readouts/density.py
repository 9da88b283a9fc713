"""Counts and densities of stained cells in each compartment."""

import numpy as np
import shapely

from steadyslide.io.annotations.shapes import Shape
from steadyslide.readouts.compartments import MEASURED
from steadyslide.readouts.readout import COLOURS, Readout
from steadyslide.readouts.survey import Survey
from steadyslide.settings.readouts import Marker


def read_density(survey: Survey, marker: Marker) -> Readout:
    chart = survey.chart
    figures: dict[str, dict[str, float | None]] = {"cells": {}, "cells_per_mm2": {}, "area_mm2": {}}
    regions, cells = [], []
    for name, compartment in MEASURED.items():
        points = chart.points_to_level0(survey.cells[survey.cell_compartments == compartment])
        area, colour = survey.area_mm2(compartment), COLOURS[name]
        density = round(len(points) / area, 1) if area else None
        values = dict(zip(figures, (len(points), density, area), strict=True))
        for figure, value in values.items():
            figures[figure][name] = value
        if outlines := chart.outlines(compartment):
            (region,) = chart.to_level0([shapely.MultiPolygon(outlines)])
            regions.append(Shape(region, name, colour, {k: v or 0 for k, v in values.items()}))
        cells += [
            Shape(point, f"{marker.upper()}: {name}", colour, is_detection=True)
            for point in np.asarray(shapely.points(points))
        ]
    return Readout(figures, regions + cells, survey.cells, np.ones(len(survey.cells)), [])
