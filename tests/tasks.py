"""Tilers, layouts and examples of a task, by its name."""

from steadyslide.data.tiles.cohort import Tiler
from steadyslide.data.tiles.cutting import Tiling
from steadyslide.settings.data import TileSettings
from steadyslide.tasks import all_tasks

TASKS = all_tasks()


def tiler_of(folder, task, settings, labels):
    return Tiler(folder, Tiling(TASKS[task].cutter, TASKS[task].labels, settings, labels))


def layout_of(task, size, settings):
    return TASKS[task].layout(TileSettings(size=size), settings, 1)


def examples_of(store, task, settings):
    return TASKS[task].examples(store, layout_of(task, store.size, settings), settings)
