"""params.yaml, checked against its task and its networks."""

from collections.abc import Collection, Iterator, Mapping
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

from steadyslide.core.errors import SettingsError
from steadyslide.models.networks import NETWORKS
from steadyslide.settings.base import Settings, load_settings
from steadyslide.settings.params import Params
from steadyslide.settings.training import OPTIMIZER_SETTINGS, TrainSettings
from steadyslide.tasks import all_tasks, find_task
from steadyslide.tasks.base import Task


class _Use(NamedTuple):
    """Keys that only some projects read, and what makes a project read them."""

    condition: str
    holds: bool
    keys: Collection[str]


def load_params(path: Path) -> tuple[Params, Task]:
    params = load_settings(Params, path)
    task = find_task(params.task, params.evaluate.post_processing)
    if task is None:
        keys = ", ".join(dict.fromkeys(one.key for one in all_tasks().values()))
        raise SettingsError(f"{path} has the unknown task {params.task}. Choose: {keys}.")
    if faults := list(dict.fromkeys(_errors(params, task))) or list(_unused(params, task)):
        raise SettingsError(f"Correct these settings in {path}:\n  " + "\n  ".join(faults[:10]))
    return params, task


def _errors(params: Params, task: Task) -> Iterator[str]:
    for place, train in params.trainings().items():
        place = "train" if train == params.train else place
        if (network := NETWORKS.get(train.network)) is None:
            yield f"{place}.network: choose one of {', '.join(NETWORKS)} (found {train.network!r})"
        elif fault := (
            network.settings_error(train, train.patch or params.tile.size)
            or task.settings_error(params, train)
        ):
            yield f"{place}: {fault}"
    for name in params.runs:
        if find_task(params.task, params.post_processing_for(name)) is not task:
            yield f"runs.{name}.post_processing: all runs vote or count, or none"


def _unused(params: Params, task: Task) -> Iterator[str]:
    uses = list(_uses(params, task, params.trainings().values()))
    after = params.evaluate.post_processing
    for place in ("train", "tile", "tile.background", "evaluate", "evaluate.post_processing"):
        section = attrgetter(place)(params)
        yield from _refusals(place, section, dict(section), uses)
    for name, run in params.runs.items():
        own = list(_uses(params, task, [params.train_for(name)]))
        yield from _refusals(f"runs.{name}.train", params.train, run.train, own)
        yield from _refusals(f"runs.{name}.post_processing", after, run.post_processing, own)


def _refusals(
    place: str, section: Settings, given: Mapping[str, object], uses: list[_Use]
) -> Iterator[str]:
    """A key that is at its default changes nothing, and may stay."""
    for name, value in given.items():
        needs = [use for use in uses if f"{place.rpartition('.')[2]}.{name}" in use.keys]
        is_unused = needs and not any(use.holds for use in needs)
        if is_unused and value != type(section).model_fields[name].default:
            conditions = " or ".join(use.condition for use in needs)
            yield f"{place}.{name} needs {conditions}, so no run uses it; remove it."


def _uses(params: Params, task: Task, trainings: Collection[TrainSettings]) -> Iterator[_Use]:
    for one in all_tasks().values():
        flag = f" with {one.flag}" if one.flag else ""
        yield _Use(f"task {one.key}{flag}", one is task, one.settings)
    for name, network in NETWORKS.items():
        is_trained = any(train.network == name for train in trainings)
        yield _Use(f"network {name}", is_trained, task.network_settings(network))
    for name, keys in OPTIMIZER_SETTINGS.items():
        yield _Use(f"optimizer {name}", any(train.optimizer == name for train in trainings), keys)
    has_alpha = any(run.alpha for run in params.runs.values())
    yield _Use(
        "a run with alpha",
        has_alpha,
        {"train.alpha_warmup", "train.unlabelled_share", "train.pair_share", "train.pair_weight"},
    )
    is_thesis = params.tile.background.rule == "thesis"
    yield _Use("rule thesis", is_thesis, {"background.max_mode_share", "background.min_edge"})
    by_sensitivity = params.evaluate.threshold == "sensitivity"
    yield _Use("threshold sensitivity", by_sensitivity, {"evaluate.sensitivity"})
