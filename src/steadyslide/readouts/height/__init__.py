"""p16: how high the staining rises through the epithelium, stretch by stretch."""

from collections.abc import Iterator
from typing import ClassVar

import numpy as np
import scipy  # its modules are slow to import, and load when first used
from pydantic import Field

from steadyslide.core.geometry import Mask, Pixels
from steadyslide.io.annotations.shapes import Shape
from steadyslide.readouts.compartments import Compartment
from steadyslide.readouts.height.columns import LEVELS, Run, Values, measure_columns
from steadyslide.readouts.height.sides import BasalLines
from steadyslide.readouts.height.stretches import THIRDS, Stretch, divide
from steadyslide.readouts.readout import Figures, Measurement, Readout
from steadyslide.readouts.slide_map import SlideMap
from steadyslide.readouts.stains import PER_DENSITY, Stains

_ONE_CELL_UM = 20  # a gap this small never ends the staining, however thin the epithelium
_BLOCK_COLUMNS = 7  # heights are medians over this many, so that lone cells don't count
_MAX_UNMEASURED_SHARE = 0.3
_MAX_SUPERFICIAL_SHARE = 0.1


class HeightFigures(Figures):
    template = "height/page.html"
    colours: ClassVar = THIRDS

    dab_share: float | None = Field(description="The DAB-positive share of the epithelium's area.")
    length_mm_by_third: dict[str, float] = Field(
        description="Mid-line length that is `negative`, stained up to the `lower`, `middle` or "
        "`upper` third, or `not_measurable`."
    )
    mean_stained_height: float | None = Field(
        default=None, description="Over the measurable length; 0 is the base and 1 the surface."
    )
    dab_share_by_tenth: dict[int, float] | None = Field(
        default=None, description="The positive share in each tenth of the height, from the base."
    )
    area_mm2: dict[str, float] = Field(description="The area of the `epithelium`.")

    def lines(self, marker: str) -> list[str]:
        area, lengths = self.area_mm2["epithelium"], self.length_mm_by_third.items()
        return [
            f"{marker} in {self.dab_share or 0:.1%} of {area:.3f} mm² of epithelium",
            "mm by third: " + ", ".join(f"{k.replace('_', ' ')} {mm:.2f}" for k, mm in lengths),
        ]


class StainedHeight(Readout):
    section = "p16"
    figures = HeightFigures

    min_dab: float = Field(0.15, gt=0, le=2, description="The density of a positive pixel.")
    min_stained_um: float = Field(10, ge=0, description="Staining that rises less is negative.")
    max_gap: float = Field(
        0.15, ge=0, le=1, description="The share of the thickness that staining may skip."
    )
    max_thickness_um: float = Field(
        1000, ge=50, le=5000, description="Thicker epithelium counts as cut tangentially."
    )

    def detect(self, stains: Stains, compartments: Pixels) -> Mask:
        is_brown = stains.brown(1) >= self.min_dab * PER_DENSITY
        return np.asarray(is_brown & (compartments == Compartment.EPITHELIUM.value))

    def measure(self, slide: SlideMap, marker: str) -> Measurement:
        runs: list[Run] = []
        stretches: list[Stretch] = []
        lines = BasalLines(slide, outlines := slide.outlines(Compartment.EPITHELIUM))
        for outline in outlines:
            own, unclear = measure_columns(
                outline, slide, lines, self.max_thickness_um, self._heights
            )
            runs += own
            stretches += divide(outline, own, unclear)
        lengths, shapes = dict.fromkeys(THIRDS, 0.0), []
        for region, third, values in stretches:
            lengths[third] += values["length_um"] / 1000
            shapes.append(
                Shape(slide.to_level0(region), f"{marker}: {third}", THIRDS[third], values)
            )
        area, positive = (int(by[Compartment.EPITHELIUM]) for by in (slide.areas, slide.positives))
        figures = HeightFigures(
            dab_share=round(positive / area, 4) if area else None,
            length_mm_by_third={third: round(length, 4) for third, length in lengths.items()},
            area_mm2={"epithelium": slide.area_mm2(Compartment.EPITHELIUM)},
        )
        warnings = ["Most of the basal lines lie far from any epithelium."] if lines.strays else []
        if lengths["not_measurable"] > _MAX_UNMEASURED_SHARE * (total := sum(lengths.values())):
            warnings.append(
                f"In {lengths['not_measurable'] / total:.0%} of the epithelium's length, "
                "base and surface can't be told apart. On a detached strip, "
                "mark the basal side with a line."
            )
        if not runs:
            return Measurement(figures, shapes, warnings=warnings)
        hotspots = np.concatenate([np.c_[run.middles, run.stained_height] for run in runs])
        heights, tenths = hotspots[:, 2], np.concatenate([run.dab_by_tenth for run in runs])
        figures.mean_stained_height = round(float(heights.mean()), 4)
        figures.dab_share_by_tenth = dict(enumerate(tenths.mean(axis=0).round(4).tolist(), 1))
        if (superficial := np.mean(tenths.mean(axis=1) - heights > 1 / 3)) > _MAX_SUPERFICIAL_SHARE:
            warnings.append(
                f"Along {superficial:.0%} of the measured length, much DAB does not rise from the "
                "base. Check that the epithelium's outline follows the basal layer."
            )
        tables = {"heights.csv": list(_rows(runs, slide))}
        return Measurement(figures, shapes, hotspots, warnings, tables)

    def _heights(self, shares: Values, inside: Mask, thickness_um: Values) -> Values:
        """Return the height that best parts stained from unstained, below the first wide gap."""
        votes = np.where(inside, shares - 0.5, 0)
        votes = scipy.ndimage.uniform_filter1d(votes, 3, axis=0, mode="nearest")
        levels = np.arange(1, LEVELS + 1)
        last_stained = np.maximum.accumulate(np.where(votes >= -1e-9, levels, 0), axis=1)
        allowed = np.maximum(self.max_gap, _ONE_CELL_UM / thickness_um)[:, None] * LEVELS
        votes[np.logical_or.accumulate(levels - last_stained > allowed, axis=1)] = -1
        heights = np.pad(votes.cumsum(axis=1), ((0, 0), (1, 0))).round(6).argmax(axis=1) / LEVELS
        heights[heights * thickness_um < self.min_stained_um] = 0
        return np.asarray(scipy.ndimage.median_filter(heights, _BLOCK_COLUMNS, mode="mirror"))


def _rows(runs: list[Run], slide: SlideMap) -> Iterator[dict[str, object]]:
    names = "x_px", "y_px", "along_um", "thickness_um", "stained_height"
    for number, run in enumerate(runs, 1):
        along = (np.arange(len(run.middles)) + 0.5) * run.step_um
        table = np.c_[slide.microns.to_level0(run.middles), along, run.thickness_um].round(1)
        for values in np.c_[table, run.stained_height].tolist():
            yield {"run": number, **dict(zip(names, values, strict=True))}
