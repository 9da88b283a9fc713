"""What labels are made from, and the one type that they all have."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path

import cv2
import numpy as np
from numpy.typing import NDArray

from steadyslide.core.errors import AnnotationError
from steadyslide.core.geometry import Box, Grid, Mask, Pixels
from steadyslide.data.tissue.mask import Tissue
from steadyslide.io.slides.slide import Slide
from steadyslide.settings.data import TileSettings
from steadyslide.settings.labels import MAX_CLASSES, LabelSettings

OTHER = 0
TARGET = 1  # further target classes follow it
UNMARKED = 252  # while reading: it becomes OTHER or, where labels are sparse, UNLABELLED
GAP = 253  # between two objects: trained on as OTHER, and with more weight
GLASS = 254  # trained on as OTHER, but kept out of metrics, which it would inflate
UNLABELLED = 255

Instances = NDArray[np.int32]  # the number of the object that each pixel belongs to; 0 is none
Window = Callable[[Grid, Box], Pixels]


@dataclass(frozen=True)
class LabelSource:
    slide: Slide
    settings: LabelSettings
    annotation: Path | None = None
    label: str | None = None  # of the whole image
    tissue: Tissue | None = None  # if given, that label ends where the tissue does
    tile: TileSettings = field(default_factory=TileSettings)

    def annotation_alone(self) -> Path | None:
        if self.annotation and self.label:
            raise AnnotationError(
                f"The row of {self.slide.path} has both an annotation and the label "
                f"{self.label!r}, which only a vote can combine. Empty one of the two cells in "
                "the manifest, or rename the column if it is no label to learn."
            )
        return self.annotation


@dataclass(frozen=True)
class Labels:
    window: Window  # OTHER, a target class or UNLABELLED, by where each pixel's centre falls
    instances: Callable[[Grid, Box], Instances] | None = None  # target outlines, or mask values
    outlined: Callable[[Grid, Box], Mask] | None = None  # what was drawn, as any class
    # Level-0 x and y, and the class.
    points: NDArray[np.float64] = field(default_factory=lambda: np.empty((0, 3)))
    image_class: int | None = None
    has_target: bool = False  # some outline or mask value is of a target class
    is_sparse: bool = False
    unknown_names: list[str] = field(default_factory=list)  # read as UNLABELLED
    outside: list[str] = field(default_factory=list)  # shapes that miss the slide

    def recoded(self, changes: Mapping[int, int]) -> "Labels":
        table = np.array([changes.get(code, code) for code in range(256)], np.uint8)
        return replace(self, window=lambda *place: np.asarray(cv2.LUT(self.window(*place), table)))


def is_target(codes: Pixels) -> Mask:
    return (codes >= TARGET) & (codes <= MAX_CLASSES)


def code_of(meaning: object) -> int:
    return meaning if isinstance(meaning, int) else OTHER if meaning == "other" else UNLABELLED
