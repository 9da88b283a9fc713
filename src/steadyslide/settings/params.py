"""params.yaml as a whole."""

from typing import Annotated

from pydantic import Field

from steadyslide.core.errors import SettingsError
from steadyslide.settings.base import Settings
from steadyslide.settings.data import CheckSettings, SplitSettings, TileSettings
from steadyslide.settings.evaluation import EvaluateSettings, GateSettings, PostProcessingSettings
from steadyslide.settings.labels import LabelSettings
from steadyslide.settings.training import RunSettings, SearchSettings, TrainSettings

# Names become folders, DVC stages and parts of a params path.
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]*$", max_length=60)]


class Params(Settings):
    name: Name
    task: str
    folds: int = Field(default=1, ge=1, le=50)
    labels: LabelSettings = LabelSettings()
    split: SplitSettings = SplitSettings()
    tile: TileSettings = TileSettings()
    checks: CheckSettings = Field(default=CheckSettings(), alias="validate")
    train: TrainSettings = TrainSettings()
    runs: dict[Name, RunSettings] = Field(min_length=1)
    search: SearchSettings = SearchSettings()
    evaluate: EvaluateSettings = EvaluateSettings()
    gate: GateSettings = GateSettings()

    def model_post_init(self, _: object) -> None:
        self.trainings()
        for name in self.runs:
            self.post_processing_for(name)
        if (self.split.only_fold or 0) >= self.folds:
            raise ValueError(f"split.only_fold: the last fold is {self.folds - 1}")

    @property
    def folds_run(self) -> list[int]:
        only = self.split.only_fold
        return list(range(self.folds)) if only is None else [only]

    def trainings(self) -> dict[str, TrainSettings]:
        """Return the settings of every run and trial, by where params.yaml has their changes."""
        changes = {f"runs.{name}.train": run.train for name, run in self.runs.items()}
        changes |= {f"search ({name})": trial for name, trial in self.search.trials().items()}
        return {place: self.train.varied(own, place) for place, own in changes.items()}

    def run(self, name: str) -> RunSettings:
        if name not in self.runs:
            raise SettingsError(f"params.yaml has no run {name}. Choose: {', '.join(self.runs)}.")
        return self.runs[name]

    def train_for(self, name: str) -> TrainSettings:
        return self.train.varied(self.run(name).train)

    def post_processing_for(self, name: str) -> PostProcessingSettings:
        changes = self.run(name).post_processing
        return self.evaluate.post_processing.overridden(changes, f"runs.{name}.post_processing")
