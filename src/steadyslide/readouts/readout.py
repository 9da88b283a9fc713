"""What each marker's read-out hands on to the result files."""

from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from steadyslide.core.geometry import Points
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.results.folders import Summary

# Okabe and Ito's palette for colour-blind readers, and a dark grey.
COLOURS = {
    "negative": "#0072b2",
    "lower": "#56b4e9",
    "middle": "#f0e442",
    "upper": "#d55e00",
    "not_measurable": "#333333",
    "epithelium": "#e69f00",
    "band": "#0072b2",
    "stroma": "#333333",
}


@dataclass(frozen=True)
class Readout:
    figures: Summary
    shapes: list[Shape]
    spots: Points  # in µm; the close-ups show where their weights add up most
    weights: NDArray[np.float64]
    warnings: list[str]
    rows: list[dict[str, object]] = field(default_factory=list)  # for heights.csv
