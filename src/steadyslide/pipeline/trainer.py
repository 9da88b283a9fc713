"""Fitting one network inside a project: checked tiles in, a tracked run out."""

import logging
import os
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from importlib import import_module
from pathlib import Path
from typing import Any

from steadyslide.core.errors import CheckError
from steadyslide.core.files import code_digest, digest, file_digest
from steadyslide.data.patches.layout import Layout
from steadyslide.data.tiles.cohort import LISTING, TiledSlide, read_listing
from steadyslide.data.tiles.pairs import FIELDS, Pair, read_pairs
from steadyslide.data.tiles.shards import TileStore
from steadyslide.models.bundle import Bundle
from steadyslide.pipeline.project import Project
from steadyslide.pipeline.starting import start_model
from steadyslide.pipeline.weights import start_weights
from steadyslide.settings.labels import name_key
from steadyslide.settings.training import RunSettings, TrainSettings
from steadyslide.tracking.runs import TrainingRecord, training_run
from steadyslide.tracking.store import Store

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class Trainer:
    project: Project
    slides: Sequence[TiledSlide]
    store: Store
    stage: str
    fold: int

    @property
    def checkpoints(self) -> Path:
        """Outside the stage's outputs, which DVC deletes before it starts the stage again."""
        return self.project.models / "checkpoints" / self.stage

    def slides_of(self, split: str) -> list[TiledSlide]:
        return [slide for slide in self.slides if slide.splits[self.fold] == split]

    def _tiled(self, split: str) -> list[TiledSlide]:
        """Unlabelled rescans train as pairs, and not as tiles too."""
        paired = {name for pair in self._pairs for name in (pair.reference, pair.rescan)}
        return [one for one in self.slides_of(split) if one.has_labels or one.name not in paired]

    @cached_property
    def _pairs(self) -> list[Pair]:
        return read_pairs(self.project.tiles)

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
        slide_weights, sections = self._slide_weights(settings), self._sections()
        shards = [[slide.shard for slide in self._tiled(split)] for split in ("train", "val")]
        logged = run.model_dump(exclude={"train", "post_processing", "control"}) | {
            "kind": run.kind,
            "seed": seed,
            "fold": self.fold,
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
        return start_model(self.project, self.store, settings, self.fold)

    def _sections(self) -> list[list[str]]:
        """Return the shards of each training section's pairs."""
        names, sections = {slide.name for slide in self.slides_of("train")}, defaultdict(list)
        for pair in self._pairs:
            if pair.reference in names:
                sections[pair.reference].append(pair.shard)
        return list(sections.values())

    def _slide_weights(self, settings: TrainSettings) -> list[float]:
        """Return how often each training slide is drawn from, by its row in the manifest."""
        slides = self._tiled("train")
        weights = [1.0] * len(slides)
        for column, by_value in settings.slide_weights.items():
            entries = self.project.entries(self.fold)
            rows = {
                e.name: {name_key(k): name_key(v) for k, v in e.columns.items()} for e in entries
            }
            table = {name_key(value): weight for value, weight in by_value.items()}
            values = [rows[slide.name].get(name_key(column), "") for slide in slides]
            if table.keys().isdisjoint(values):
                logger.warning(
                    "No training slide has %s in the column %s, so slide_weights does nothing.",
                    " or ".join(by_value),
                    column,
                )
            weights = [w * table.get(value, 1) for w, value in zip(weights, values, strict=True)]
        return weights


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


def checked_slides(project: Project) -> list[TiledSlide]:
    checks, listing = project.read(project.checks), project.require(project.tiles / LISTING)
    if not checks["passed"] or checks["tiles_sha256"] != file_digest(listing):
        raise CheckError(f"These tiles have not passed {project.checks}. Run `dvc repro`.")
    return read_listing(project.tiles)


def without_test(
    slides: Sequence[TiledSlide], fold: int, most: int | None = None
) -> list[TiledSlide]:
    """Return the training and validation slides, or about `most` of them, in the same shares."""
    slides = [slide for slide in slides if slide.splits[fold] != "test"]
    if most is None:
        return slides
    chosen = []
    for split in ("train", "val"):
        usable = [slide for slide in slides if slide.splits[fold] == split and slide.facts.labelled]
        count = max(round(most * len(usable) / len(slides)), 1)
        chosen += sorted(usable, key=lambda slide: slide.sha256)[:count]
    return chosen
