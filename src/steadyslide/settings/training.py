"""How networks are trained, and what sets one run apart from the others."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from steadyslide.settings.base import Settings

Network = Literal[
    "compact", "five-conv", "inception-v3", "resnet50", "inception-resnet-v2"
]  # fmt: skip
Distortion = Literal["none", "d1", "d2", "d3", "d4", "stain"]
Property = Literal["colour", "contrast", "brightness", "blur", "noise"]


class TrainSettings(Settings):
    network: Network = Field(default="compact", description="Task `pixels` needs `compact`.")
    width: int = Field(
        default=16, ge=4, le=128, description="Channels of a small network's first layer."
    )
    local_norm: bool = Field(
        default=True, description="`compact` first evens out mean and contrast over 112 px."
    )
    weights: str | None = Field(
        default=None,
        description="A Keras weights file under data/ to start from; null is from scratch.",
    )
    seeds: list[Annotated[int, Field(ge=0)]] = Field(
        default=[0], min_length=1, description="Each run is trained once per seed."
    )
    epochs: int = Field(
        default=10, ge=1, description="The one with the lowest validation BCE is kept."
    )
    steps_per_epoch: int | None = Field(
        default=200,
        ge=1,
        description="Batches per epoch; null is one pass over the training tiles.",
    )
    batch_size: int = Field(
        default=16, ge=2, description="Tiles per step, before their distorted copies."
    )
    optimizer: Literal["adamw", "sgd"] = Field(
        default="adamw",
        description="`adamw` warms up, then follows a cosine; `sgd` is the thesis's.",
    )
    learning_rate: float = Field(default=4e-3, gt=0, description="The highest rate.")
    momentum: float = Field(default=0.9, ge=0, lt=1, description="SGD's momentum, or Adam's β1.")
    decay: float = Field(default=0, ge=0, description="SGD's rate is divided by 1 + decay × step.")
    weight_decay: float = Field(default=0.05, ge=0, description="AdamW's weight decay.")
    turns: Literal["random", "minority"] = Field(
        default="random",
        description="Rotate and mirror every tile at random, or the rarer class eightfold.",
    )
    scale_jitter: float = Field(
        default=0, ge=0, le=0.5, description="Task `pixels`: zoom crops by up to e to this power."
    )
    alpha_warmup: float = Field(
        default=0.3, ge=0, le=1, description="Share of steps over which α rises."
    )
    unlabelled_share: float = Field(
        default=0.25,
        ge=0,
        le=1,
        description="Tiles from rows without labels that join a batch, for the stability term.",
    )
    validation_tiles: int | None = Field(
        default=2048, ge=1, description="Most tiles that choose the epoch; null is all."
    )
    precision: Literal["float32", "mixed_bfloat16", "mixed_float16"] = Field(
        default="float32",
        description="Mixed precision pays on a GPU. The bundle is always float32.",
    )

    @model_validator(mode="after")
    def _seeds_differ(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds must differ")
        return self

    def overridden(self, changes: dict[str, Any]) -> "TrainSettings":
        return TrainSettings.model_validate(self.model_dump() | changes)


class RunSettings(Settings):
    alpha: float = Field(default=0, ge=0, description="Weight of the stability term.")
    distortion: Distortion = Field(default="none", description="What is done to each tile's copy.")
    supervise: Literal["clean", "distorted", "both"] = Field(
        default="clean", description="Which copy BCE is taken on; `both` is their mean."
    )
    only: Property | None = Field(
        default=None, description="Distort this one property, for an ablation."
    )
    local: bool = Field(default=False, description="Distort smooth patches, not the whole tile.")
    train: dict[str, Any] = Field(
        default={}, description="Keys of `train` that differ for this run."
    )

    @model_validator(mode="after")
    def _distortion_is_used(self) -> Self:
        uses_copy = self.alpha > 0 or self.supervise != "clean"
        if self.distortion == "none" and (uses_copy or self.only or self.local):
            raise ValueError("alpha, supervise, only and local need a distortion; name one")
        if self.only == "noise" and self.distortion != "stain":
            raise ValueError("only the distortion `stain` has noise")
        return self

    @property
    def kind(self) -> Literal["plain", "augmentation", "stability"]:
        if self.alpha > 0:
            return "stability"
        return "plain" if self.supervise == "clean" else "augmentation"


class SearchSettings(Settings):
    vary: dict[str, list[Any]] = Field(
        default={},
        description="Keys of `train`, each with values to try while the others stay fixed.",
    )
    base: dict[str, Any] = Field(
        default={}, description="Keys of `train` that differ for the search."
    )
    slides: int | None = Field(
        default=None, ge=2, description="Search on this many slides; null is all."
    )

    def trials(self) -> dict[str, dict[str, Any]]:
        """Return each trial's changes to `train`, by a name such as momentum=0.5."""
        return {
            f"{key}={value}": self.base | {key: value}
            for key, values in self.vary.items()
            for value in values
        }
