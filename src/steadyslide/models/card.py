"""model.json: all that inference needs to know besides the network.

This is a stored format, so it shares no class with the settings, which are free to change.
"""

import math
from collections.abc import Iterable
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, model_validator

from steadyslide.core.errors import name_some
from steadyslide.core.geometry import Microns, MicronsPerPx, ModelPx, Resolution, SquareMicrons
from steadyslide.data.patches.layout import Layout

FORMAT_VERSION = 3
ABSENT_IN_VERSION: dict[int, Any] = {
    2: {"window": {"fixed"}}
    | dict.fromkeys(
        ["seen_slides", "validation", "encoder", "weights_sha256", "unvalidated", "checked"], True
    )
}
_HASH_DIGITS = 16


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, strict=True, extra="forbid", allow_inf_nan=False)


class Window(Stored):
    """In pixels at the model's µm/px."""

    size: int = Field(ge=16, le=4096)  # the side of a training tile
    cell: int = Field(ge=1, le=4096)  # the side of what one output value stands for
    align: int = Field(ge=1, le=4096)  # inputs start and end on multiples of this
    halo: int = Field(ge=0, le=2048)  # how far the receptive field reaches
    margin: int = Field(default=0, ge=0, le=2048)  # the rim of an input that has no output
    block: int = Field(default=1536, ge=16, le=8192)  # how much of a slide to predict at once
    fixed: bool = False  # the graph takes only `size`, so larger inputs are cut into windows

    @model_validator(mode="after")
    def _cells_fit(self) -> Self:
        if self.align % self.cell:
            raise ValueError("align must be a multiple of cell")
        return self

    @classmethod
    def of(cls, layout: Layout) -> Self:
        keys = "cell", "align", "halo", "margin", "block"
        return cls(size=layout.side, **{key: getattr(layout, key) for key in keys})


class Background(Stored):
    rule: Literal["tissue", "thesis"] = "tissue"
    max_mode_share: float = 0.85
    min_edge: float = 40.0


class Calibration(Stored):
    """Platt scaling: probability = sigmoid(slope × logit + intercept)."""

    slope: float = Field(default=1.0, gt=0)
    intercept: float = 0.0


class PostProcessing(Stored):
    rotations: bool = False
    min_object_um2: SquareMicrons = Field(default=SquareMicrons(0.0), ge=0, le=1e5)
    min_hole_um2: SquareMicrons = Field(default=SquareMicrons(0.0), ge=0, le=1e5)
    white: float | None = None
    objects: bool = False
    split_um: Microns = Field(default=Microns(0.0), ge=0, le=50)
    smooth_um: Microns = Field(default=Microns(1.5), ge=0, le=50)
    clear_um: Microns = Field(default=Microns(3.0), gt=0, le=100)
    vote: Literal["count", "mean"] | None = None
    close_vote: float = 0.2


class TrainingData(Stored):
    slides: int = 0
    patients: int = 0
    tiles: int = 0
    target_share: float = 0.0
    domains: list[str] = []


class SeenSlides(Stored):
    """Content hashes. Those of the model that it started from count as its own."""

    trained: list[str]
    tuned: list[str]  # they chose its epoch and threshold
    complete: bool = True  # False if it started from a model that has no such record

    @property
    def hashes(self) -> list[str]:
        return [*self.trained, *self.tuned]


class Validation(Stored):
    """How it scored on validation, and how to score it in the same way."""

    score: float | None  # its task's result metric
    labels: dict[str, int | str]  # each name, value or colour: a class number, or another meaning
    sparse: bool
    partly_covered: Literal["ignore", "other"]
    match_um: float


class ModelCard(Stored):
    format_version: int = FORMAT_VERSION
    name: str
    task: str
    classes: list[str] = Field(min_length=2, max_length=33)  # `other` comes first
    mpp: MicronsPerPx | None = Field(gt=0)  # None for native pixels
    window: Window
    background: Background = Background()
    threshold: float = Field(default=0.5, gt=0, lt=1)
    calibration: Calibration = Calibration()
    post_processing: PostProcessing = PostProcessing()
    validated_ranges: dict[str, list[float]] = {}  # each statistic's lowest and highest
    training_data: TrainingData = TrainingData()
    onnx_sha256: str
    data_hash: str | None = None
    git_commit: str | None = None
    run: str | None = None
    seed: int | None = None
    run_id: str | None = None
    seen_slides: SeenSlides | None = None
    validation: Validation | None = None
    encoder: str | None = None  # the frozen one that its graph holds
    weights_sha256: str | None = None  # of weights.bin, if its graph has weights outside it
    unvalidated: bool = False  # nothing has scored it on slides that it didn't learn from
    checked: dict[str, str] = {}  # the verdicts, by domain, with which `check` ended that

    @property
    def warning(self) -> str | None:
        """What holds for every result of this model."""
        if self.unvalidated:
            return "The model is unvalidated. Score it on other slides with `steadyslide check`."
        failed = name_some(name for name, verdict in self.checked.items() if verdict == "fails")
        return f"The model failed `check` in the domain {failed}." if failed else None

    @property
    def resolution(self) -> Resolution:
        return Resolution(self.mpp, ModelPx(self.window.cell))

    @property
    def threshold_logit(self) -> float:
        return math.log(self.threshold / (1 - self.threshold))


def short_hashes(hashes: Iterable[str]) -> list[str]:
    return sorted({digest[:_HASH_DIGITS] for digest in hashes})
