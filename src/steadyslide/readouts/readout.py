"""What describes a kind of read-out. Everything else in this package serves all kinds alike."""

from abc import abstractmethod
from dataclasses import dataclass, field
from typing import ClassVar

import numpy as np
from pydantic import BaseModel

from steadyslide.core.geometry import Mask, Microns, Pixels, Points
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.results.table import flatten
from steadyslide.readouts.slide_map import SlideMap
from steadyslide.readouts.stains import Stains
from steadyslide.settings.base import Settings


class Figures(BaseModel):
    """Its fields are keys of summary.json and summary.csv, and each has a description."""

    # Defines the macros `section`, for the slide's page, and `card`, for the index.
    template: ClassVar[str] = "templates/figures.html"

    def lines(self, marker: str) -> list[str]:
        """Return what the command prints."""
        return [f"{marker} {key}: {value}" for key, value in flatten(self.model_dump())]


@dataclass(frozen=True)
class Measurement:
    figures: Figures
    shapes: list[Shape] = field(default_factory=list)  # with colours; for GeoJSON and pictures
    # Rows of x and y in µm, and a weight: the close-ups show where the weights add up most.
    hotspots: Points = field(default_factory=lambda: np.empty((0, 3)))
    warnings: list[str] = field(default_factory=list)
    tables: dict[str, list[dict[str, object]]] = field(default_factory=dict)  # by file name


class Readout(Settings):
    """Its fields are its settings, and each has a default and a description."""

    section: ClassVar[str]  # their key in a --settings file
    figures: ClassVar[type[Figures]]
    counts_cells: ClassVar[bool] = False  # `detect` marks centres; a --cells model may replace it
    max_mpp: ClassVar[float] = 4  # a coarser scan gets a warning
    close_up: ClassVar[Microns] = Microns(300)
    opacity: ClassVar[float] = 0.6  # of regions on the overview

    @property
    def band(self) -> Microns:
        """The width of the stroma that is `Compartment.BAND`."""
        return Microns(0)

    @abstractmethod
    def detect(self, stains: Stains, compartments: Pixels) -> Mask:
        """Mark the positive pixels of a block at 1 µm/px, looking no further than `blocks.HALO`."""

    @abstractmethod
    def measure(self, slide: SlideMap, marker: str) -> Measurement:
        """Turn what `detect` marked on the whole slide into results."""
