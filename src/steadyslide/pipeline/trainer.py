"""Fitting one network inside a project: checked tiles in, a tracked run out."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

from steadyslide.core.files import code_digest, digest, file_digest
from steadyslide.data.patches.layout import Layout
from steadyslide.data.tiles.pairs import FIELDS
from steadyslide.data.tiles.shards import TileStore
from steadyslide.models.bundle import Bundle
from steadyslide.pipeline.project import Project
from steadyslide.pipeline.starting import start_model
from steadyslide.pipeline.training_set import TrainingSet
from steadyslide.pipeline.weights import start_weights
from steadyslide.settings.training import RunSettings, TrainSettings
from steadyslide.tracking.runs import TrainingRecord, training_run
from steadyslide.tracking.store import Store


@dataclass(frozen=True)
class Trainer:
    project: Project
    slides: TrainingSet
    store: Store
    stage: str

    @property
    def checkpoints(self) -> Path:
        """Outside the stage's outputs, which DVC deletes before it starts the stage again."""
        return self.project.models / "checkpoints" / self.stage

    def layout(self, settings: TrainSettings) -> Layout:
        params = self.project.params
        return self.project.task.layout(params.tile, settings, len(params.labels.targets))

    def fit(
        self,
        label: str,
        run: RunSettings,
        settings: TrainSettings,
        seed: int,
        start: Bundle | None = None,
    ) -> tuple[Any, TrainingRecord]:
        from steadyslide.training.fitting import Job, fit

        project, params = self.project, self.project.params
        weights = None if start else start_weights(project, settings)
        slide_weights, sections = self.slides.slide_weights(settings), self.slides.sections()
        shards = [[slide.shard for slide in self.slides.tiled(split)] for split in ("train", "val")]
        logged = run.for_training() | {
            "kind": run.kind,
            "seed": seed,
            "fold": self.slides.fold,
            "task": params.task,
            "started_from": start and start.digest,
            "train": settings.model_dump(exclude={"seeds"}),
            **params.model_dump(include={"folds", "tile", "split", "labels"}),
        }
        code = code_digest("training", "models", "data/patches")
        record = TrainingRecord(
            experiment=params.name,
            name=label,
            key=digest(
                shards, sections, slide_weights, logged, weights and file_digest(weights), code
            ),
            params=logged,
            data_hash=project.data_hash(),
            git_commit=project.git("rev-parse", "HEAD"),
            git_dirty=bool(project.git("status", "-suno", "--", ".", ":!dvc.lock")),
        )
        train, val = (
            TileStore.open([project.tiles / shard for shard in names], params.tile.size)
            for names in shards
        )
        layout = self.layout(settings)
        rescans = [[project.tiles / shard / FIELDS for shard in own] for own in sections]
        job = Job(
            label,
            project.task,
            layout,
            train,
            val,
            settings,
            run,
            seed,
            start or weights,
            slide_weights,
            rescans,
        )
        with training_run(self.store, record) as (run_id, log_epoch):
            network, history = fit(job, self.checkpoints / record.key[:20], log_epoch)
        return network, record.model_copy(update={"run_id": run_id, "history": history})

    def start(self, settings: TrainSettings) -> Bundle | None:
        return start_model(self.project, self.store, settings, self.slides.fold)
