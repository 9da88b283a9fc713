"""params.yaml as a whole."""

from typing import Annotated, Any, Self

from pydantic import Field, ValidationError, model_validator

from steadyslide.core.errors import SettingsError
from steadyslide.settings.base import S, Settings
from steadyslide.settings.data import CheckSettings, SplitSettings, TileSettings
from steadyslide.settings.evaluation import EvaluateSettings, GateSettings, PostProcessingSettings
from steadyslide.settings.labels import LabelSettings
from steadyslide.settings.training import RunSettings, SearchSettings, TrainSettings

# Names become folders, DVC stages and parts of a params path.
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]*$", max_length=60)]


class Params(Settings):
    name: Name = Field(description="The MLflow experiment and registered model.")
    task: str = Field(description="A mask, one class per tile, or the centres of objects.")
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
    def _overrides_are_valid(self) -> Self:
        self.trainings()
        for name, run in self.runs.items():
            place = f"runs.{name}.post_processing"
            _overridden(self.evaluate.post_processing, run.post_processing, place)
        if (self.split.only_fold or 0) >= self.folds:
            raise ValueError(f"split.only_fold: the last fold is {self.folds - 1}")
        return self

    @property
    def folds_run(self) -> list[int]:
        only = self.split.only_fold
        return list(range(self.folds)) if only is None else [only]

    def trainings(self) -> dict[str, TrainSettings]:
        """Return the settings of every run and trial, by where params.yaml has their changes."""
        changes = {f"runs.{name}.train": run.train for name, run in self.runs.items()}
        changes |= {f"search ({name})": trial for name, trial in self.search.trials().items()}
        return {place: _overridden(self.train, own, place) for place, own in changes.items()}

    def run(self, name: str) -> RunSettings:
        if name not in self.runs:
            raise SettingsError(f"params.yaml has no run {name}. Choose: {', '.join(self.runs)}.")
        return self.runs[name]

    def train_for(self, name: str) -> TrainSettings:
        return self.train.overridden(self.run(name).train)

    def post_processing_for(self, name: str) -> PostProcessingSettings:
        return self.evaluate.post_processing.overridden(self.run(name).post_processing)


def _overridden(settings: S, changes: dict[str, Any], place: str) -> S:
    try:
        return settings.overridden(changes)
    except ValidationError as error:
        fault = error.errors()[0]
        cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
        key = ".".join([place, *map(str, fault["loc"])])
        raise ValueError(f"{key}: {cause.removeprefix('Value error, ')}") from error
