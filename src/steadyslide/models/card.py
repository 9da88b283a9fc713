"""model.json: all that inference needs to know besides the network."""

import math
from collections.abc import Iterable
from typing import Self

from pydantic import Field, model_validator

from steadyslide.core.geometry import MicronsPerPx
from steadyslide.settings.base import Settings
from steadyslide.settings.data import BackgroundSettings, Task
from steadyslide.settings.evaluation import PostProcessing
from steadyslide.settings.labels import MAX_CLASSES

FORMAT_VERSION = 3
_HASH_DIGITS = 16


class Window(Settings):
    """In pixels at the model's µm/px."""

    size: int = Field(ge=16, le=4096)  # the side of a training tile
    cell: int = Field(ge=1, le=4096)  # the side of what one output value stands for
    align: int = Field(ge=1, le=4096)  # inputs start and end on multiples of this
    halo: int = Field(ge=0, le=2048)  # context beyond this has no effect
    margin: int = Field(default=0, ge=0, le=2048)  # the rim of an input that has no output
    block: int = Field(default=1536, ge=16, le=8192)  # how much of a slide to predict at once

    @model_validator(mode="after")
    def _cells_fit(self) -> Self:
        if self.align % self.cell:
            raise ValueError("align must be a multiple of cell")
        return self


class Calibration(Settings):
    """Platt scaling: probability = sigmoid(slope × logit + intercept)."""

    slope: float = Field(default=1.0, gt=0)
    intercept: float = 0.0


class TrainingData(Settings):
    slides: int = 0
    patients: int = 0
    tiles: int = 0
    target_share: float = 0.0
    domains: list[str] = Field(default=[])


class ModelCard(Settings):
    format_version: int = FORMAT_VERSION
    name: str
    task: Task
    classes: list[str] = Field(min_length=2, max_length=MAX_CLASSES + 1)  # `other` comes first
    mpp: MicronsPerPx | None = Field(gt=0)  # None for native pixels
    window: Window
    background: BackgroundSettings = BackgroundSettings()
    threshold: float = Field(default=0.5, gt=0, lt=1)
    calibration: Calibration = Calibration()
    post_processing: PostProcessing = PostProcessing()
    validated_ranges: dict[str, list[float]] = Field(
        default={}
    )  # each statistic's lowest and highest
    training_data: TrainingData = TrainingData()
    onnx_sha256: str
    data_hash: str | None = None
    git_commit: str | None = None
    run: str | None = None
    seed: int | None = None
    run_id: str | None = None
    # Content hashes of the slides that trained or tuned it; None where that isn't known.
    seen_slides: list[str] | None = None

    @property
    def cell_um(self) -> float:
        """With native pixels, a pixel stands for a micrometre."""
        return (self.mpp or 1) * self.window.cell

    @property
    def threshold_logit(self) -> float:
        return math.log(self.threshold / (1 - self.threshold))


def short_hashes(hashes: Iterable[str]) -> list[str]:
    return sorted({digest[:_HASH_DIGITS] for digest in hashes})
