"""A region of epithelium cut into stretches, each stained up to one third of its height."""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import shapely
from shapely import Polygon
from shapely.geometry.base import BaseGeometry

from steadyslide.core.geometry import Points
from steadyslide.readouts.height.columns import Run

# With Okabe and Ito's palette for colour-blind readers, and a dark grey.
THIRDS = {
    "negative": "#0072b2",
    "lower": "#56b4e9",
    "middle": "#f0e442",
    "upper": "#d55e00",
    "not_measurable": "#333333",
}
_MAX_STRETCH_COLUMNS = 32
_MIN_AREA_UM2 = 100


class Stretch(NamedTuple):
    region: BaseGeometry
    third: str
    measurements: dict[str, float]


def divide(region: Polygon, runs: list[Run], unclear: list[Points]) -> Iterator[Stretch]:
    """Give each part of a region to the nearest point of its mid-line."""
    if not runs:
        yield _unmeasured(region, _width(region))
        return
    middles = np.concatenate([*(run.middles for run in runs), *unclear])
    diagram = shapely.voronoi_polygons(shapely.multipoints(middles), extend_to=region, ordered=True)
    # Rounding can make a cell's outline cross itself; its hull is the same shape, and valid.
    cells, claimed = shapely.convex_hull(shapely.get_parts(diagram)), []
    for run in runs:
        own, cells = cells[: len(run.middles)], cells[len(run.middles) :]
        thirds = np.ceil(3 * run.stained_height).astype(int)
        for alike in np.split(np.arange(len(thirds)), np.flatnonzero(np.diff(thirds)) + 1):
            for columns in np.array_split(alike, math.ceil(len(alike) / _MAX_STRETCH_COLUMNS)):
                hull = shapely.MultiPoint(run.middles[columns]).convex_hull
                reach = hull.buffer(run.thickness_um[columns].max())
                claimed.append(shapely.union_all(own[columns]) & reach)
                measurements = {
                    "length_um": round(len(columns) * run.step_um, 2),
                    "stained_height": round(run.stained_height[columns].mean(), 3),
                    "thickness_um": round(run.thickness_um[columns].mean(), 1),
                }
                part = shapely.multipolygons(_areas(claimed[-1] & region, 0))
                yield Stretch(part, list(THIRDS)[thirds[columns[0]]], measurements)
    typical = float(np.median(np.concatenate([run.thickness_um for run in runs])))
    for rest in _areas(region - shapely.union_all(claimed), _MIN_AREA_UM2):
        yield _unmeasured(rest, max(typical, _width(rest)))


def _areas(shape: BaseGeometry, least: float) -> list[Polygon]:
    return [part for part in shapely.get_parts(shape) if part.area > least]


def _width(region: Polygon) -> float:
    """Return the short side of the rectangle with this area and perimeter, or of the square."""
    half, area = region.length / 2, region.area
    return (half - math.sqrt(half**2 - 4 * area)) / 2 if half**2 > 4 * area else math.sqrt(area)


def _unmeasured(region: Polygon, width_um: float) -> Stretch:
    return Stretch(region, "not_measurable", {"length_um": round(region.area / width_um, 2)})
