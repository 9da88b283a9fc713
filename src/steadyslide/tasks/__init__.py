"""Pixels, objects, points, tiles and votes: each says how it is labelled, decoded and scored."""

from functools import cache
from pkgutil import resolve_name
from typing import TYPE_CHECKING

from steadyslide.core.errors import BundleError

if TYPE_CHECKING:
    from steadyslide.models.card import ModelCard
    from steadyslide.tasks.base import Task

# Each task's module, and its class there.
TASKS = {
    "pixels": "PixelTask",
    "objects": "ObjectTask",
    "points": "PointTask",
    "tiles": "TileTask",
    "votes": "VoteTask",
}


@cache
def all_tasks() -> dict[str, "Task"]:
    return {name: resolve_name(f"{__name__}.{name}:{kind}")() for name, kind in TASKS.items()}


def find_task(key: str, post_processing: object) -> "Task | None":
    """Return the task that a value of `task` means, beside this post-processing."""
    named = [task for task in all_tasks().values() if task.key == key]
    flagged = [task for task in named if task.flag and getattr(post_processing, task.flag)]
    return next(iter(flagged or [task for task in named if not task.flag]), None)


def task_of(card: "ModelCard") -> "Task":
    if task := find_task(card.task, card.post_processing):
        return task
    raise BundleError(f"{card.name} is of the unknown task {card.task}. Upgrade Steadyslide.")
