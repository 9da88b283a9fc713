"""params.yaml, checked against its task and its networks."""

from collections.abc import Iterator, Mapping
from pathlib import Path

from steadyslide.core.errors import SettingsError
from steadyslide.models.networks import NETWORKS
from steadyslide.settings.base import Settings, load_settings
from steadyslide.settings.params import Params
from steadyslide.settings.training import OPTIMIZER_SETTINGS, TrainSettings
from steadyslide.tasks import all_tasks, find_task
from steadyslide.tasks.base import Task

_STABILITY = {"train.alpha_warmup", "train.unlabelled_share"}
_THESIS_RULE = {"background.max_mode_share", "background.min_edge"}
_SENSITIVITY = {"evaluate.sensitivity"}


def load_params(path: Path) -> tuple[Params, Task]:
    params = load_settings(Params, path)
    task = find_task(params.task, params.evaluate.post_processing)
    if task is None:
        keys = ", ".join(dict.fromkeys(one.key for one in all_tasks().values()))
        raise SettingsError(f"{path} has the unknown task {params.task}. Choose: {keys}.")
    if faults := list(dict.fromkeys(_misfits(params, task))) or list(_unused(params, task)):
        raise SettingsError(f"Correct these settings in {path}:\n  " + "\n  ".join(faults[:10]))
    return params, task


def _misfits(params: Params, task: Task) -> Iterator[str]:
    for place, train in params.trainings().items():
        place = "train" if train == params.train else place
        if (network := NETWORKS.get(train.network)) is None:
            yield f"{place}.network: choose one of {', '.join(NETWORKS)} (found {train.network!r})"
        elif fault := (
            network.misfit(train, train.patch or params.tile.size)
            or task.misfit(params, network, train)
        ):
            yield f"{place}: {fault}"
    for name in params.runs:
        if find_task(params.task, params.post_processing_for(name)) is not task:
            yield f"runs.{name}.post_processing: all runs vote or count, or none"


def _unused(params: Params, task: Task) -> Iterator[str]:
    """A key that is at its default changes nothing, and may stay."""
    trainings, after = params.trainings(), params.evaluate.post_processing
    by_place = {place: _read_by(task, train) for place, train in trainings.items()}
    used = set().union(*by_place.values())
    used |= _STABILITY if any(run.alpha for run in params.runs.values()) else set()
    used |= _THESIS_RULE if params.tile.background.rule == "thesis" else set()
    used |= _SENSITIVITY if params.evaluate.threshold == "sensitivity" else set()
    sections = {
        "train": params.train,
        "tile": params.tile,
        "tile.background": params.tile.background,
        "evaluate": params.evaluate,
        "evaluate.post_processing": after,
    }
    for place, section in sections.items():
        yield from _refusals(place, section, dict(section), used)
    for name, run in params.runs.items():
        place = f"runs.{name}.train"
        yield from _refusals(place, params.train, run.train, by_place[place] | (used & _STABILITY))
        yield from _refusals(f"runs.{name}.post_processing", after, run.post_processing, used)


def _read_by(task: Task, train: TrainSettings) -> set[str]:
    network = task.network_settings(NETWORKS[train.network])
    return {*task.settings, *network, *OPTIMIZER_SETTINGS[train.optimizer]}


def _refusals(
    place: str, section: Settings, given: Mapping[str, object], used: set[str]
) -> Iterator[str]:
    needs = _needs()
    for name, value in given.items():
        key = f"{place.rpartition('.')[2]}.{name}"
        if key in needs and key not in used and value != type(section).model_fields[name].default:
            yield f"{place}.{name} needs {' or '.join(needs[key])}, so no run uses it; remove it."


def _needs() -> dict[str, list[str]]:
    """Return, for each key that only some projects use, what makes them."""
    users = {
        f"task {task.key}" + f" with {task.flag}" * bool(task.flag): set(task.settings)
        for task in all_tasks().values()
    }
    users |= {f"network {name}": set(one.settings) for name, one in NETWORKS.items()}
    users |= {f"optimizer {name}": keys for name, keys in OPTIMIZER_SETTINGS.items()}
    users |= {
        "a run with alpha": _STABILITY,
        "rule thesis": _THESIS_RULE,
        "threshold sensitivity": _SENSITIVITY,
    }
    keys = set().union(*users.values())
    return {key: [user for user, its in users.items() if key in its] for key in keys}
