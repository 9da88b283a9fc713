"""The stages `train@run` and `search`."""

import hashlib
import os
import shutil
import time
from collections.abc import Sequence
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from steadyslide.batch.table import write_table
from steadyslide.errors import CheckError, TrainingError
from steadyslide.files import code_digest, digest, drafting, file_digest, write_json
from steadyslide.inference.bundle import Bundle
from steadyslide.inference.card import ModelCard, TrainingData
from steadyslide.pipeline.project import Project
from steadyslide.settings.training import RunSettings, TrainSettings
from steadyslide.tiles.cohort import LISTING, TiledSlide, read_listing
from steadyslide.tiles.shards import TileStore
from steadyslide.tracking.runs import RECORD, TrainingRecord, training_run
from steadyslide.tracking.store import Store, connect


def train(project: Project, name: str) -> str:
    params = project.params
    run, settings = params.run(name), params.train_for(name)
    trainer = _Trainer(project, _checked_slides(project), connect(project.root), name)
    _import_keras_quietly()

    from steadyslide.training.export import export_graph, window_of
    from steadyslide.training.fitting import best_epoch

    lines, curves = [], []
    for seed in settings.seeds:
        label = name if len(settings.seeds) == 1 else f"{name}, seed {seed}"
        network, record = trainer.fit(label, run, settings, seed)
        folder = project.trained(name, seed)
        with drafting(folder / "network.weights.h5") as draft:
            network.save_weights(draft)
        graph = export_graph(network)
        card = ModelCard(
            name=params.name,
            task=params.task,
            classes=["other", params.labels.name],
            mpp=params.tile.mpp,
            window=window_of(params.task, params.tile.size, settings),
            background=params.tile.background,
            training_data=_describe(trainer.slides_of("train")),
            onnx_sha256=hashlib.sha256(graph).hexdigest(),
            run=name,
            seed=seed,
            **record.model_dump(include={"data_hash", "git_commit", "run_id"}),
        )
        Bundle(card, graph).save(folder)
        write_json(folder / RECORD, record.model_dump())
        curves += [{"seed": seed} | epoch for epoch in record.history]
        best = best_epoch(record.history)
        lines.append(
            f"{label}: epoch {best['epoch']:g} is best, validation BCE {best['val_bce']:.4f}"
        )
    write_table(project.reports / "curves" / f"{name}.csv", curves)
    shutil.rmtree(trainer.checkpoints)
    return "\n".join(lines)


def search(project: Project) -> str:
    """Train plainly with one setting changed at a time, and compare by validation BCE."""
    params = project.params
    if not params.search.trials():
        write_json(project.search, [])
        return "Nothing to search: search.vary is empty."
    slides = _checked_slides(project, params.search.slides)
    trainer = _Trainer(project, slides, connect(project.root), "_search")
    _import_keras_quietly()

    from steadyslide.training.fitting import best_epoch

    results: dict[str, dict[str, Any]] = {}
    rows = []
    for name, changes in params.search.trials().items():
        settings = params.train.overridden(changes)
        same = settings.model_dump_json()  # the base settings turn up once for each key
        if same not in results:
            started = time.monotonic()
            _, record = trainer.fit(f"search {name}", RunSettings(), settings, settings.seeds[0])
            best = best_epoch(record.history)
            results[same] = {
                "val_bce": best["val_bce"],
                "epoch": int(best["epoch"]),
                "seconds": round(time.monotonic() - started),
                "run_id": record.run_id,
            }
        rows.append({"trial": name} | results[same])
    write_json(project.search, rows)
    shutil.rmtree(trainer.checkpoints)
    return "\n".join(f"{row['trial']}: validation BCE {row['val_bce']:.4f}" for row in rows)


@dataclass(frozen=True)
class _Trainer:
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


def _import_keras_quietly() -> None:
    """TensorFlow's C++ greets the terminal before it reads TF_CPP_MIN_LOG_LEVEL."""
    terminal = os.dup(2)
    try:
        with Path(os.devnull).open("w") as nowhere:
            os.dup2(nowhere.fileno(), 2)
            import_module("keras").ops.convert_to_tensor(0)
    finally:
        os.dup2(terminal, 2)
        os.close(terminal)


def _checked_slides(project: Project, most: int | None = None) -> list[TiledSlide]:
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


def _describe(slides: Sequence[TiledSlide]) -> TrainingData:
    target = sum(slide.facts.target for slide in slides)
    return TrainingData(
        slides=len(slides),
        patients=len({slide.patient.casefold() for slide in slides}),
        tiles=sum(slide.facts.labelled for slide in slides),
        target_share=round(target / (target + sum(slide.facts.other for slide in slides)), 4),
        domains=sorted({slide.domain for slide in slides}),
    )
