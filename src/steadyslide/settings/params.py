"""params.yaml as a whole."""

from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, model_validator

from steadyslide.core.errors import SettingsError
from steadyslide.settings.base import S, Settings
from steadyslide.settings.data import CheckSettings, SplitSettings, Task, TileSettings
from steadyslide.settings.evaluation import EvaluateSettings, GateSettings, PostProcessing
from steadyslide.settings.fit import misfit
from steadyslide.settings.labels import LabelSettings
from steadyslide.settings.training import RunSettings, SearchSettings, TrainSettings

# Names become folders, DVC stages and parts of a params path.
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]*$", max_length=60)]
_TASKS_OF = {
    "vote": ["tiles"],
    "objects": ["pixels"],
    "split_um": ["pixels"],
    "white": ["pixels", "points"],
    "min_object_um2": ["pixels", "tiles"],
    "min_hole_um2": ["pixels", "tiles"],
}


class Params(Settings):
    name: Name = Field(description="The MLflow experiment and registered model.")
    task: Task = Field(description="A mask, one class per tile, or the centres of objects.")
    folds: int = Field(default=1, ge=1, le=50, description="Above 1, cross-validate by patient.")
    labels: LabelSettings = LabelSettings()
    split: SplitSettings = SplitSettings()
    tile: TileSettings = TileSettings()
    checks: CheckSettings = Field(default=CheckSettings(), alias="validate")
    train: TrainSettings = TrainSettings()
    runs: dict[Name, RunSettings] = Field(min_length=1)
    search: SearchSettings = SearchSettings()
    evaluate: EvaluateSettings = EvaluateSettings()
    gate: GateSettings = GateSettings()

    @model_validator(mode="after")
    def _training_fits_the_task(self) -> Self:
        overrides: dict[str, dict[str, object]] = {"train": {}}
        overrides |= {f"runs.{name}.train": run.train for name, run in self.runs.items()}
        overrides |= {f"search ({name})": trial for name, trial in self.search.trials().items()}
        for place, changes in overrides.items():
            if fault := misfit(self.task, self.tile, _overridden(self.train, changes, place)):
                raise ValueError(f"{place}: {fault}")
        if self.task != "tiles" and self.tile.background.rule == "thesis":
            raise ValueError("tile.background.rule: thesis judges whole tiles; use task tiles")
        return self

    @model_validator(mode="after")
    def _scoring_fits_the_task(self) -> Self:
        shared = self.evaluate.post_processing
        for name, run in self.runs.items():
            own = _overridden(shared, run.post_processing, f"runs.{name}.post_processing")
            if (bool(own.vote), own.objects) != (bool(shared.vote), shared.objects):
                raise ValueError(f"runs.{name}.post_processing: all runs vote or count, or none")
            for key, tasks in _TASKS_OF.items():
                if getattr(own, key) and self.task not in tasks:
                    raise ValueError(f"post_processing.{key} needs task {' or '.join(tasks)}")
        if shared.objects and len(self.labels.targets) > 1:
            raise ValueError("post_processing.objects needs one target; for several, use points")
        if self.tile.gap_um and self.task != "pixels":
            raise ValueError("tile.gap_um needs task pixels")
        if self.task == "points" and self.evaluate.threshold == "youden":
            raise ValueError("evaluate.threshold: points have no true negatives; use f1")
        if (self.split.only_fold or 0) >= self.folds:
            raise ValueError(f"split.only_fold: the last fold is {self.folds - 1}")
        return self

    @property
    def folds_run(self) -> list[int]:
        only = self.split.only_fold
        return list(range(self.folds)) if only is None else [only]

    @property
    def select_by(self) -> str:
        return "f1" if self.task == "points" else self.evaluate.select_by

    @property
    def gate_by(self) -> str:
        return "f1" if self.task == "points" else "auc"

    def run(self, name: str) -> RunSettings:
        if name not in self.runs:
            raise SettingsError(f"params.yaml has no run {name}. Choose: {', '.join(self.runs)}.")
        return self.runs[name]

    def train_for(self, name: str) -> TrainSettings:
        return self.train.overridden(self.run(name).train)

    def post_processing_for(self, name: str) -> PostProcessing:
        return self.evaluate.post_processing.overridden(self.run(name).post_processing)


def _overridden(settings: S, changes: dict[str, Any], place: str) -> S:
    try:
        return settings.overridden(changes)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
        key = ".".join([place, *map(str, fault["loc"])])
        raise ValueError(f"{key}: {cause.removeprefix('Value error, ')}") from error
