"""What each training reads, as a small file. DVC retrains when that file changes, and only then."""

import os
from collections.abc import Iterable, Sequence
from typing import Any

from ruamel.yaml import YAML

from steadyslide.core.errors import CheckError
from steadyslide.core.files import digest, file_digest
from steadyslide.data.tiles.cohort import TiledSlide
from steadyslide.models.bundle import CARD, GRAPH
from steadyslide.pipeline.cards import training_data
from steadyslide.pipeline.project import Project
from steadyslide.pipeline.training_set import TrainingSet, training_set
from steadyslide.settings.training import RunSettings, TrainSettings

SEARCH = "_search"  # no run can have this name


def plan_of(project: Project, listing: Sequence[TiledSlide], name: str) -> dict[str, Any]:
    params = project.params
    if name == SEARCH:
        trials = {trial: params.train.varied(own) for trial, own in params.search.trials().items()}
        if not trials:
            return {}
        run, folds, most = RunSettings(), params.folds_run[:1], params.search.slides
    else:
        trials = {name: params.train_for(name)}
        run, folds, most = params.run(name), params.folds_run, None
    return params.model_dump(include={"name", "task", "folds", "tile"}) | {
        "classes": params.labels.class_names,
        "run": run.for_training(),
        "train": {trial: settings.model_dump() for trial, settings in trials.items()},
        "files": _files(project, trials.values()),
        "slides": {
            f"fold {n}": _slides(training_set(project, listing, n, most), trials.values())
            for n in folds
        },
    }


def require_planned(project: Project, listing: Sequence[TiledSlide], name: str) -> None:
    """Under `dvc repro --single-item`, DVC would record the result against an outdated plan."""
    if "DVC_STAGE" not in os.environ:
        return
    path, stages = project.plan(name), YAML(typ="safe").load(project.root / "dvc.yaml")["stages"]
    # The dvc.yaml of 0.1.0 has no plans.
    if "plan" in stages and digest(project.read(path)) != digest(plan_of(project, listing, name)):
        raise CheckError(f"The settings or data have changed since {path}. Run `dvc repro`.")


def _slides(slides: TrainingSet, trainings: Iterable[TrainSettings]) -> str:
    """Return a hash of the slides' content and order, and of what a card says of them."""
    return digest(
        [[slide.content for slide in slides.tiled(split)] for split in ("train", "val")],
        slides.sections(),
        [slides.slide_weights(settings) for settings in trainings],
        [sorted(slide.sha256 for slide in slides.of(split)) for split in ("train", "val")],
        training_data(slides.of("train")).model_dump(),
    )


def _files(project: Project, trainings: Iterable[TrainSettings]) -> dict[str, str]:
    """Hash the starting weights under data/. The champion, or models/best, would change with
    every result, and make the next run retrain.
    """
    named = {name for one in trainings for name in (one.weights, one.start_from) if name}
    data = project.data.resolve()
    paths = {name: project.locate(name) for name in sorted(named)}
    return {
        name: digest([file_digest(p) for p in (path, path / CARD, path / GRAPH) if p.is_file()])
        for name, path in paths.items()
        if path.resolve().is_relative_to(data)
    }
