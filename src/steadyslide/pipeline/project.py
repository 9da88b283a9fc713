"""A project folder: where its files lie, and what DVC and git know of it."""

import json
import shutil
import subprocess
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

from ruamel.yaml import YAML

from steadyslide import __version__
from steadyslide.batch.entry import Entry
from steadyslide.cohort.manifest import MANIFEST_NAME, find_manifest, read_manifest
from steadyslide.errors import SettingsError, SteadyslideError
from steadyslide.settings.base import load_settings
from steadyslide.settings.params import Params

RECORD = "training.json"
VERSION_PIN = "steadyslide-version.txt"


class Project:
    def __init__(self, root: Path = Path()) -> None:
        self.root = root
        self.data = root / "data"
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

    def trained(self, run: str, seed: int) -> Path:
        return self.models / "trained" / run / f"seed-{seed}"

    def evaluated(self, run: str, seed: int) -> Path:
        return self.models / "evaluated" / run / f"seed-{seed}"

    @cached_property
    def params(self) -> Params:
        if not (self.root / "params.yaml").exists():
            raise SettingsError(
                f"{self.root.resolve()} has no params.yaml. "
                "Go to a project's folder, or make one with `steadyslide init`."
            )
        pin = self.root / VERSION_PIN
        if pin.exists() and (pinned := pin.read_text(encoding="utf-8").strip()) != __version__:
            raise SettingsError(
                f"{pin} pins Steadyslide {pinned}, but {__version__} is installed. Install that "
                f"version, or write {__version__} there and run `dvc repro` to rebuild everything."
            )
        return load_settings(Params, self.root / "params.yaml")

    @property
    def manifest(self) -> Path:
        return find_manifest(self.data) or self.data / MANIFEST_NAME

    def entries(self) -> list[Entry]:
        """Return the manifest's rows, each with the patient, domain and split that it was dealt."""
        dealt = self.read(self.splits)["slides"]
        entries = read_manifest(self.manifest)
        if {entry.name for entry in entries} != dealt.keys():
            raise SteadyslideError(f"{self.manifest} changed since the split. Run `dvc repro`.")
        return [replace(entry, **dealt[entry.name]) for entry in entries]

    def read(self, path: Path) -> Any:
        """Return a JSON file that an earlier stage wrote."""
        return json.loads(self.require(path).read_bytes())

    def require(self, path: Path) -> Path:
        if not path.exists():
            raise SteadyslideError(f"{path} does not exist yet. Run `dvc repro` or `dvc pull`.")
        return path

    def data_hash(self) -> str | None:
        record = self.root / "data.dvc"
        return YAML(typ="safe").load(record)["outs"][0].get("md5") if record.exists() else None

    def git(self, *arguments: str) -> str | None:
        """Return git's answer, or None if it has none."""
        if not shutil.which("git"):
            return None
        done = subprocess.run(["git", *arguments], cwd=self.root, capture_output=True, text=True)
        return None if done.returncode else done.stdout.strip()
