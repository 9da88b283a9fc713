"""How networks are trained, and what sets one run apart from the others."""

from typing import Annotated, Any, Literal, Self

from pydantic import Field, model_validator

from steadyslide.core.geometry import MicronsPerPx
from steadyslide.settings.base import Settings
from steadyslide.settings.sampling import Sampler

Distortion = Literal["none", "d1", "d2", "d3", "d4", "stain"]
Property = Literal["colour", "contrast", "brightness", "blur", "noise"]
OPTIMIZER_SETTINGS = {
    "adamw": {"train.momentum", "train.weight_decay"},
    "sgd": {"train.momentum", "train.decay"},
    "adagrad": {"train.weight_decay"},
}


class TrainSettings(Settings):
    network: str = Field(default="compact", description="See the table of networks.")
    width: int = Field(
        default=16, ge=4, le=128, description="Channels of a small network's first layer."
    )
    local_norm: bool = Field(
        default=True, description="`compact` first evens out mean and contrast over 112 px."
    )
    coarsest: Literal[8, 16, 32] = Field(
        default=16, description="Stride of the deepest layer of `compact` or `resnet18`."
    )
    cell: Literal[1, 2, 4, 8] = Field(
        default=2, description="Pixels and points: input pixels along one side of an output value."
    )
    dropout: float = Field(default=0, ge=0, lt=1, description="Before the last layer.")
    weights: str | None = Field(
        default=None,
        description="A file under data/, or hf://OWNER/MODEL/FILE, to start from; null is scratch.",
    )
    weights_sha256: str | None = Field(
        default=None,
        pattern="^[0-9a-fA-F]{64}$",
        description="The hash that `weights` from hf:// must have; other weights ignore it.",
    )
    mpp: MicronsPerPx | None = Field(
        default=None,
        ge=0.05,
        le=64,
        description="Pixels and points: the network's µm per pixel; null is `tile.mpp`.",
    )
    patch: int | None = Field(
        default=None, ge=32, le=1024, description="Side of what is trained on; null is `tile.size`."
    )
    view: Literal["crop", "resize", "split"] = Field(
        default="crop",
        description="Task `tiles`: a patch is a tile's centre, all of it, or any part of it.",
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
        default=16, ge=2, description="Patches per step, before their distorted copies."
    )
    optimizer: Literal["adamw", "sgd", "adagrad"] = Field(
        default="adamw",
        description="`adamw` warms up, then follows a cosine; the others are the papers'.",
    )
    learning_rate: float = Field(default=4e-3, gt=0, description="The highest rate.")
    momentum: float = Field(default=0.9, ge=0, lt=1, description="SGD's momentum, or Adam's β1.")
    decay: float = Field(default=0, ge=0, description="SGD's rate is divided by 1 + decay × step.")
    weight_decay: float = Field(default=0.05, ge=0, description="AdamW's, or AdaGrad's L2.")
    turns: Literal["random", "any", "minority"] = Field(
        default="random",
        description="Mirror, and turn by `random` quarters, by `any` angle, or the `minority`.",
    )
    scale_jitter: float = Field(
        default=0, ge=0, le=0.5, description="Pixels and points: zoom by up to e to this power."
    )
    samplers: list[Sampler] = Field(
        default=[], description="Pools to draw patches from; with none, passes over all tiles."
    )
    drop_white: float | None = Field(
        default=None, gt=0, le=1, description="No pool holds a pixel above this grey level."
    )
    slide_weights: dict[str, dict[str, Annotated[float, Field(gt=0)]]] = Field(
        default={}, description="By manifest column and value, how often pools draw from a slide."
    )
    rounds: int = Field(
        default=1,
        ge=1,
        description="Equal parts of the epochs; between them, `false-positives` is filled anew.",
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
        description="Mixed pays on a GPU; float16 scales the loss. The bundle is always float32.",
    )

    @model_validator(mode="after")
    def _seeds_differ(self) -> Self:
        if len(set(self.seeds)) < len(self.seeds):
            raise ValueError("seeds must differ")
        return self

    @model_validator(mode="after")
    def _sampling_is_used(self) -> Self:
        if (self.drop_white or self.slide_weights) and not self.samplers:
            raise ValueError("drop_white and slide_weights need samplers, such as [{pool: any}]")
        if self.samplers and self.turns == "minority":
            raise ValueError("with samplers, give shares and angles in place of turns: minority")
        if any(one.pool == "false-positives" for one in self.samplers) != (self.rounds > 1):
            raise ValueError("the pool false-positives and 2 or more rounds go together")
        if self.rounds > self.epochs:
            raise ValueError("each round takes an epoch; raise epochs")
        return self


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
    control: bool = Field(default=False, description="Also compare the chosen run with this one.")
    train: dict[str, Any] = Field(
        default={}, description="Keys of `train` that differ for this run."
    )
    post_processing: dict[str, Any] = Field(
        default={}, description="Keys of `evaluate.post_processing` that differ for this run."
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
