"""A project folder: where its files lie, and what DVC and git know of it."""

import json
import shutil
import subprocess
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

from pydantic import BaseModel
from ruamel.yaml import YAML

from steadyslide import __version__
from steadyslide.core.errors import SettingsError, SteadyslideError
from steadyslide.io.manifests.entry import Entry
from steadyslide.io.manifests.manifest import MANIFEST_NAME, find_manifest
from steadyslide.io.manifests.versioned import read_versioned
from steadyslide.settings.params import Params
from steadyslide.tasks.base import Task
from steadyslide.tasks.params import load_params

RECORD = "training.json"
METRICS, SCORES, EXAMPLES, FIGURES = "metrics.json", "scores.npz", "examples", "figures"
VERSION_PIN = "steadyslide-version.txt"
STATE_FILES = ("params.yaml", "dvc.lock", "data.dvc")  # they name all that DVC keeps

T = TypeVar("T", bound=BaseModel)


class Replicate(NamedTuple):
    """One network of a run."""

    run: str
    seed: int
    fold: int
    has_folds: bool

    @property
    def folder(self) -> Path:
        return Path(self.run, f"seed-{self.seed}" + f"-fold-{self.fold}" * self.has_folds)


class Project:
    def __init__(self, root: Path = Path()) -> None:
        self.root = root
        self.record = root / "data.dvc"
        self.splits = root / "splits" / "splits.json"
        self.tiles = root / "tiles"
        self.models = root / "models"
        self.best = self.models / "best"
        self.baseline = self.models / "baseline"
        self.reports = root / "reports"
        self.checks = self.reports / "checks.json"
        self.search = self.reports / "search.json"
        self.metrics = self.reports / "metrics.json"
        self.comparison = self.reports / "comparison.json"
        self.report = self.reports / "index.html"

    def replicates(self, run: str) -> list[Replicate]:
        params = self.params
        return [
            Replicate(run, seed, fold, params.folds > 1)
            for seed in params.train_for(run).seeds
            for fold in params.folds_run
        ]

    def shipped(self, run: str | None, seed: int | None) -> Replicate:
        """Of a run's folds, the first one's model is the one that can be chosen."""
        return Replicate(str(run), seed or 0, self.params.folds_run[0], self.params.folds > 1)

    def plan(self, run: str) -> Path:
        return self.models / "plans" / f"{run}.json"

    def trained(self, replicate: Replicate) -> Path:
        return self.models / "trained" / replicate.folder

    def evaluated(self, replicate: Replicate) -> Path:
        return self.models / "evaluated" / replicate.folder

    @property
    def params(self) -> Params:
        return self._settings[0]

    @property
    def task(self) -> Task:
        return self._settings[1]

    @cached_property
    def _settings(self) -> tuple[Params, Task]:
        if not (self.root / "params.yaml").exists():
            raise SettingsError(
                f"{self.root.resolve()} has no params.yaml. "
                "Go to a project's folder, or make one with `steadyslide init`."
            )
        return load_params(self.root / "params.yaml")

    def require_version(self) -> None:
        pin = self.root / VERSION_PIN
        if pin.exists() and (pinned := pin.read_text(encoding="utf-8").strip()) != __version__:
            raise SettingsError(
                f"{pin} pins Steadyslide {pinned}, but {__version__} is installed. Install that "
                f"version, or write {__version__} there and run `dvc repro` to rebuild everything."
            )

    @property
    def data(self) -> Path:
        """It lies outside the project if it is used in place."""
        return self.root / str(self._data_record.get("path", "data"))

    @property
    def manifest(self) -> Path:
        return find_manifest(self.data) or self.data / MANIFEST_NAME

    def entries(self, fold: int) -> list[Entry]:
        """Return the manifest's rows, each with its assigned patient, domain and split."""
        return [entry.in_fold(fold) for entry in self._assigned]

    @cached_property
    def _assigned(self) -> list[Entry]:
        assigned = self.read(self.splits)["slides"]
        entries = read_versioned(self.manifest)
        folds = {len(slide.get("splits", ())) for slide in assigned.values()}
        if {entry.name for entry in entries} != assigned.keys() or folds != {self.params.folds}:
            raise SteadyslideError(
                f"{self.manifest} or folds changed since the split. Run `dvc repro`."
            )
        return [replace(entry, **assigned[entry.name]) for entry in entries]

    def read(self, path: Path) -> Any:
        """Return a JSON file that an earlier stage wrote."""
        return json.loads(self.require(path).read_bytes())

    def load(self, kind: type[T], path: Path) -> T:
        """Return a result that an earlier stage wrote."""
        return kind.model_validate_json(self.require(path).read_bytes())

    def require(self, path: Path) -> Path:
        if not path.exists():
            raise SteadyslideError(f"{path} does not exist yet. Run `dvc repro` or `dvc pull`.")
        return path

    def data_hash(self) -> str | None:
        return self._data_record.get("md5")

    @property
    def _data_record(self) -> dict[str, str]:
        return YAML(typ="safe").load(self.record)["outs"][0] if self.record.exists() else {}

    def locate(self, written: str) -> Path:
        """Return a path from params.yaml, in which data/ stands for the data wherever they lie."""
        path = Path(written).expanduser()
        is_data = path.is_relative_to("data")
        return self.data / path.relative_to("data") if is_data else self.root / path

    def git(self, *arguments: str) -> str | None:
        """Return git's answer, or None if it has none."""
        if not shutil.which("git"):
            return None
        done = subprocess.run(["git", *arguments], cwd=self.root, capture_output=True)
        return None if done.returncode else done.stdout.decode(errors="replace").strip()
