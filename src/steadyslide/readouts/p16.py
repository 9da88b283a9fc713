"""How far p16 rises through the epithelium, stretch by stretch."""

import math
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
import shapely
from shapely import Polygon
from shapely.geometry.base import BaseGeometry

from steadyslide.core.geometry import Points
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.results.folders import Summary
from steadyslide.readouts.chart import Chart
from steadyslide.readouts.columns import Run, measure_columns
from steadyslide.readouts.compartments import Compartment
from steadyslide.readouts.readout import COLOURS, Readout
from steadyslide.readouts.survey import Survey
from steadyslide.settings.readouts import P16Settings

_THIRDS = "negative", "lower", "middle", "upper", "not_measurable"
_MAX_STRETCH_COLUMNS = 32
_MIN_AREA_UM2 = 100
_DOUBTFUL_SHARE = 0.3
_DOUBTFUL_DETACHED_SHARE = 0.1


@dataclass(frozen=True)
class _Stretch:
    region: BaseGeometry
    third: str
    measurements: dict[str, float]


def read_p16(survey: Survey, settings: P16Settings) -> Readout:
    chart = survey.chart
    runs: list[Run] = []
    stretches: list[_Stretch] = []
    for piece in chart.outlines(Compartment.EPITHELIUM):
        own, unclear = measure_columns(piece, chart, settings)
        runs += own
        stretches += _divide(piece, own, unclear) if own else [_unmeasured(piece, _width(piece))]
    lengths = dict.fromkeys(_THIRDS, 0.0)
    for stretch in stretches:
        lengths[stretch.third] += stretch.measurements["length_um"] / 1000
    area = survey.tally.areas[Compartment.EPITHELIUM]
    figures: Summary = {
        "dab_share": round(survey.tally.positive / area, 4) if area else None,
        "length_mm_by_third": {third: round(length, 4) for third, length in lengths.items()},
        "mean_stained_height": None,
        "dab_share_by_tenth": None,
        "area_mm2": {"epithelium": survey.area_mm2(Compartment.EPITHELIUM)},
    }
    warnings = []
    if lengths["not_measurable"] > _DOUBTFUL_SHARE * (total := sum(lengths.values())):
        warnings.append(
            f"In {lengths['not_measurable'] / total:.0%} of the epithelium's length, "
            "base and surface can't be told apart."
        )
    middles, heights = np.empty((0, 2)), np.empty(0)
    if runs:
        middles = np.concatenate([run.middles for run in runs])
        heights = np.concatenate([run.stained_height for run in runs])
        tenths = np.concatenate([run.dab_by_tenth for run in runs])
        figures["mean_stained_height"] = round(float(heights.mean()), 4)
        figures["dab_share_by_tenth"] = dict(enumerate(tenths.mean(axis=0).round(4).tolist(), 1))
        detached = np.mean(tenths.mean(axis=1) - heights > 1 / 3)
        if detached > _DOUBTFUL_DETACHED_SHARE:
            warnings.append(
                f"Along {detached:.0%} of the measured length, much DAB does not rise from the "
                "base. Check that the epithelium's outline follows the basal layer."
            )
    regions = chart.to_level0([stretch.region for stretch in stretches])
    shapes = [
        Shape(region, f"p16: {one.third}", COLOURS[one.third], one.measurements)
        for region, one in zip(regions, stretches, strict=True)
    ]
    return Readout(figures, shapes, middles, heights, warnings, list(_rows(runs, chart)))


def _divide(piece: Polygon, runs: list[Run], unclear: list[Points]) -> Iterator[_Stretch]:
    """Give each part of a piece to the nearest point of its mid-line."""
    middles = np.concatenate([*(run.middles for run in runs), *unclear])
    diagram = shapely.voronoi_polygons(shapely.multipoints(middles), extend_to=piece, ordered=True)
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
                region = shapely.multipolygons(_areas(claimed[-1] & piece, 0))
                yield _Stretch(region, _THIRDS[thirds[columns[0]]], measurements)
    typical = float(np.median(np.concatenate([run.thickness_um for run in runs])))
    for rest in _areas(piece - shapely.union_all(claimed), _MIN_AREA_UM2):
        yield _unmeasured(rest, max(typical, _width(rest)))


def _areas(shape: BaseGeometry, least: float) -> list[Polygon]:
    return [part for part in shapely.get_parts(shape) if part.area > least]


def _width(region: Polygon) -> float:
    """Return the short side of the rectangle with this area and perimeter, or of the square."""
    half, area = region.length / 2, region.area
    return (half - math.sqrt(half**2 - 4 * area)) / 2 if half**2 > 4 * area else math.sqrt(area)


def _unmeasured(region: Polygon, width_um: float) -> _Stretch:
    return _Stretch(region, "not_measurable", {"length_um": round(region.area / width_um, 2)})


def _rows(runs: list[Run], chart: Chart) -> Iterator[dict[str, object]]:
    names = "x_px", "y_px", "along_um", "thickness_um", "stained_height"
    for number, run in enumerate(runs, 1):
        along = (np.arange(len(run.middles)) + 0.5) * run.step_um
        table = np.c_[chart.points_to_level0(run.middles), along, run.thickness_um].round(1)
        for values in np.c_[table, run.stained_height].tolist():
            yield {"run": number, **dict(zip(names, values, strict=True))}
