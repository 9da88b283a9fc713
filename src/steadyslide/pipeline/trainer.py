"""Fitting one network inside a project: checked tiles in, a tracked run out."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from steadyslide.errors import CheckError, TrainingError
from steadyslide.files import code_digest, digest, file_digest
from steadyslide.pipeline.project import Project
from steadyslide.settings.training import RunSettings, TrainSettings
from steadyslide.tiles.cohort import LISTING, TiledSlide, read_listing
from steadyslide.tiles.shards import TileStore
from steadyslide.tracking.runs import TrainingRecord, training_run
from steadyslide.tracking.store import Store


@dataclass(frozen=True)
class Trainer:
    project: Project
    slides: Sequence[TiledSlide]
    store: Store
    stage: str

    @property
    def checkpoints(self) -> Path:
        """Outside the stage's outputs, which DVC deletes before it starts the stage again."""
        return self.project.models / "checkpoints" / self.stage

    def slides_of(self, split: str) -> list[TiledSlide]:
        return [slide for slide in self.slides if slide.split == split]

    def fit(
        self, label: str, run: RunSettings, settings: TrainSettings, seed: int
    ) -> tuple[Any, TrainingRecord]:
        from steadyslide.training.fitting import Job, fit

        project, params = self.project, self.project.params
        weights = self._start_weights(settings)
        shards = [[slide.shard for slide in self.slides_of(split)] for split in ("train", "val")]
        logged = run.model_dump(exclude={"train"}) | {
            "kind": run.kind,
            "seed": seed,
            "task": params.task,
            "train": settings.model_dump(exclude={"seeds"}),
            **params.model_dump(include={"tile", "split", "labels"}),
        }
        record = TrainingRecord(
            experiment=params.name,
            name=label,
            key=digest(shards, logged, weights and file_digest(weights), code_digest("training")),
            params=logged,
            data_hash=project.data_hash(),
            git_commit=project.git("rev-parse", "HEAD"),
            git_dirty=bool(project.git("status", "-suno", "--", ".", ":!dvc.lock")),
        )
        train, val = (
            TileStore.open([project.tiles / shard for shard in names], params.tile.size)
            for names in shards
        )
        job = Job(label, params.task, params.tile.mpp, train, val, settings, run, seed, weights)
        with training_run(self.store, record) as (run_id, log_epoch):
            network, history = fit(job, self.checkpoints / record.key[:20], log_epoch)
        return network, record.model_copy(update={"run_id": run_id, "history": history})

    def _start_weights(self, settings: TrainSettings) -> Path | None:
        if settings.weights is None:
            return None
        path = self.project.root / settings.weights
        if not path.is_file() or not path.resolve().is_relative_to(self.project.data.resolve()):
            raise TrainingError(
                f"train.weights names {path}, which is no file under data/. "
                "Put it there, so that DVC versions it, and give its path as data/NAME.weights.h5."
            )
        return path


def import_keras_quietly() -> None:
    """TensorFlow's C++ greets the terminal before it reads TF_CPP_MIN_LOG_LEVEL."""
    terminal = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            import_module("keras").ops.convert_to_tensor(0)
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)


def checked_slides(project: Project, most: int | None = None) -> list[TiledSlide]:
    """Return the training and validation slides, or about `most` of them, in the same shares."""
    checks, listing = project.read(project.checks), project.require(project.tiles / LISTING)
    if not checks["passed"] or checks["tiles_sha256"] != file_digest(listing):
        raise CheckError(f"These tiles have not passed {project.checks}. Run `dvc repro`.")
    slides = [slide for slide in read_listing(project.tiles) if slide.split != "test"]
    if most is None:
        return slides
    chosen = []
    for split in ("train", "val"):
        usable = [slide for slide in slides if slide.split == split and slide.facts.labelled]
        count = max(round(most * len(usable) / len(slides)), 1)
        chosen += sorted(usable, key=lambda slide: slide.sha256)[:count]
    return chosen
