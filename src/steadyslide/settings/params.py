"""params.yaml as a whole."""

from typing import Annotated, Self

from pydantic import Field, ValidationError, model_validator

from steadyslide.errors import SettingsError
from steadyslide.settings.base import Settings
from steadyslide.settings.data import CheckSettings, SplitSettings, Task, TileSettings
from steadyslide.settings.evaluation import EvaluateSettings, GateSettings
from steadyslide.settings.labels import LabelSettings
from steadyslide.settings.training import RunSettings, SearchSettings, TrainSettings

# Names become folders, DVC stages and parts of a params path.
Name = Annotated[str, Field(pattern=r"^[a-z][a-z0-9_-]*$", max_length=60)]


class Params(Settings):
    name: Name = Field(description="The MLflow experiment and registered model.")
    task: Task = Field(description="`pixels` predicts a mask; `tiles` one class per tile.")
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
        overrides: dict[str, dict[str, object]] = {"train": {}}
        overrides |= {f"runs.{name}.train": run.train for name, run in self.runs.items()}
        overrides |= {f"search ({name})": trial for name, trial in self.search.trials().items()}
        for place, changes in overrides.items():
            try:
                train = self.train.overridden(changes)
            except ValidationError as error:
                fault = error.errors()[0]
                cause = "unknown key" if fault["type"] == "extra_forbidden" else fault["msg"]
                key = ".".join([place, *map(str, fault["loc"])])
                raise ValueError(f"{key}: {cause}") from error
            if self.task == "pixels" and (train.network, train.turns) != ("compact", "random"):
                raise ValueError(f"{place}: task pixels needs network compact and turns random")
            if train.network.startswith("inception") and self.tile.size < 80:
                raise ValueError(f"{place}: {train.network} needs a tile.size of at least 80")
        if self.task == "pixels" and self.tile.background.rule == "thesis":
            raise ValueError("tile.background.rule: thesis judges whole tiles; use task tiles")
        return self

    def run(self, name: str) -> RunSettings:
        if name not in self.runs:
            raise SettingsError(f"params.yaml has no run {name}. Choose: {', '.join(self.runs)}.")
        return self.runs[name]

    def train_for(self, name: str) -> TrainSettings:
        return self.train.overridden(self.run(name).train)
