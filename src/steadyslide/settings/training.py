"""How networks are trained, and what sets one run apart from the others."""

import math
from typing import Any, Literal, Self

from pydantic import Field, NonNegativeFloat, NonNegativeInt, PositiveFloat, PositiveInt

from steadyslide.core.geometry import MicronsPerPx
from steadyslide.settings.base import Settings, Share
from steadyslide.settings.sampling import Sampler

Distortion = Literal["none", "d1", "d2", "d3", "d4", "stain"]
Property = Literal["colour", "contrast", "brightness", "blur", "noise"]
_NETWORK_KEYS = (
    "network",
    "width",
    "local_norm",
    "colour",
    "coarsest",
    "cell",
    "mpp",
    "patch",
    "view",
)
OPTIMIZER_SETTINGS = {
    "adamw": {"train.momentum", "train.weight_decay"},
    "sgd": {"train.momentum", "train.decay"},
    "adagrad": {"train.weight_decay"},
}


class TrainSettings(Settings):
    network: str = "compact"
    width: int = Field(default=16, ge=4, le=128)
    local_norm: bool = True
    colour: bool = True
    coarsest: Literal[8, 16, 32] = 16
    cell: Literal[1, 2, 4, 8] = 2
    dropout: float = Field(default=0, ge=0, lt=1)
    weights: str | None = None
    weights_sha256: str | None = Field(default=None, pattern="^[0-9a-fA-F]{64}$")
    start_from: str | None = None
    adapt_share: float = Field(default=0.2, gt=0, le=1)
    mpp: MicronsPerPx | None = Field(default=None, ge=0.05, le=64)
    patch: int | None = Field(default=None, ge=32, le=1024)
    view: Literal["crop", "resize", "split"] = "crop"
    seeds: list[NonNegativeInt] = Field(default=[0], min_length=1)
    epochs: PositiveInt = 10
    steps_per_epoch: PositiveInt | None = 200
    batch_size: int = Field(default=16, ge=2)
    optimizer: Literal["adamw", "sgd", "adagrad"] = "adamw"
    learning_rate: PositiveFloat = 4e-3
    momentum: float = Field(default=0.9, ge=0, lt=1)
    decay: NonNegativeFloat = 0
    weight_decay: NonNegativeFloat = 0.05
    turns: Literal["random", "any", "minority"] = "random"
    scale_jitter: float = Field(default=0, ge=0, le=0.5)
    samplers: list[Sampler] = []
    drop_white: float | None = Field(default=None, gt=0, le=1)
    slide_weights: dict[str, dict[str, PositiveFloat]] = {}
    rounds: PositiveInt = 1
    alpha_warmup: Share = 0.3
    unlabelled_share: Share = 0.25
    pair_share: Share = 0.25
    pair_weight: NonNegativeFloat = 8
    mask_weight: NonNegativeFloat = 0
    recoloured_share: Share = 0.3
    validation_tiles: PositiveInt | None = 2048
    precision: Literal["float32", "mixed_bfloat16", "mixed_float16"] = "float32"

    def model_post_init(self, _: object) -> None:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds must differ")
        if (self.drop_white or self.slide_weights) and not self.samplers:
            raise ValueError("drop_white and slide_weights need samplers, such as [{pool: any}]")
        if self.samplers and self.turns == "minority":
            raise ValueError("with samplers, give shares and angles in place of turns: minority")
        if any(one.pool == "false-positives" for one in self.samplers) != (self.rounds > 1):
            raise ValueError("the pool false-positives and 2 or more rounds go together")
        if self.rounds > self.epochs:
            raise ValueError("each round takes an epoch; raise epochs")

    def varied(self, changes: dict[str, Any], place: str = "train") -> Self:
        """Return a run's or trial's settings. One with another network starts afresh."""
        is_other = any(changes[key] != getattr(self, key) for key in _NETWORK_KEYS & changes.keys())
        return self.overridden(({"start_from": None} if is_other else {}) | changes, place)

    def scheduled(self, steps_per_epoch: int) -> Self:
        """Adapting is short and gentle. It ends with its last step: validation labels, which are
        of the old scanner, would choose the first.
        """
        changes: dict[str, float] = {"steps_per_epoch": steps_per_epoch}
        if self.start_from:
            steps = steps_per_epoch * self.epochs * self.adapt_share
            changes = {
                "epochs": self.rounds,
                "steps_per_epoch": math.ceil(steps / self.rounds),
                "learning_rate": self.learning_rate * self.adapt_share,
            }
        return self.model_copy(update=changes)


class RunSettings(Settings):
    alpha: NonNegativeFloat = 0
    distortion: Distortion = "none"
    supervise: Literal["clean", "distorted", "both"] = "clean"
    only: Property | None = None
    local: bool = False
    control: bool = False
    train: dict[str, Any] = {}
    post_processing: dict[str, Any] = {}

    def model_post_init(self, _: object) -> None:
        uses_copy = self.alpha > 0 or self.supervise != "clean"
        if self.distortion == "none" and (uses_copy or self.only or self.local):
            raise ValueError("alpha, supervise, only and local need a distortion; name one")
        if self.only == "noise" and self.distortion != "stain":
            raise ValueError("only the distortion `stain` has noise")

    def for_training(self) -> dict[str, Any]:
        """Return what training reads of a run, besides its `train`."""
        return self.model_dump(exclude={"train", "post_processing", "control"})

    @property
    def kind(self) -> Literal["plain", "augmentation", "stability"]:
        if self.alpha > 0:
            return "stability"
        return "plain" if self.supervise == "clean" else "augmentation"


class SearchSettings(Settings):
    vary: dict[str, list[Any]] = {}
    base: dict[str, Any] = {}
    slides: int | None = Field(default=None, ge=2)

    def trials(self) -> dict[str, dict[str, Any]]:
        """Return each trial's changes to `train`, by a name such as momentum=0.5."""
        return {
            f"{key}={value}": self.base | {key: value}
            for key, values in self.vary.items()
            for value in values
        }
