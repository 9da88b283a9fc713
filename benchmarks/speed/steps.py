"""Print tiles a second of real training, and of its bare step: PROJECT STEPS."""

import json
import sys
import time
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

from steadyslide.data.patches.batches import Batches
from steadyslide.data.tiles.cohort import read_listing
from steadyslide.data.tiles.shards import TileStore
from steadyslide.pipeline.project import Project
from steadyslide.training.fitting import Job, fit
from steadyslide.training.loss import StabilityModel, per_image_of_batch


class NoDistortion:
    def apply(self, rgb, draws):
        return rgb


def epoch_seconds(job, checkpoints):
    """Time the second epoch, with its checkpoint; the first also traces the graph."""
    ends = []
    fit(job, checkpoints, lambda _: ends.append(time.perf_counter()))
    return ends[1] - ends[0]


def bare_seconds(job):
    """Time as many steps on one batch in memory, with both copies but nothing distorted."""
    keras.config.set_dtype_policy(job.settings.precision)
    network = job.task.build_network(job.layout, job.settings)
    model = StabilityModel(network, job.run, NoDistortion())
    model.compile(keras.optimizers.AdamW())
    rgb, targets = Batches(job.task.examples(job.train, job.layout, job.settings), 0, False).at(0)
    inputs = {"rgb": rgb, "alpha": np.ones(len(rgb), np.float32)}
    batch = tf.nest.map_structure(tf.constant, (inputs, per_image_of_batch(targets)))
    step = tf.function(model.train_step)
    step(batch)
    started = time.perf_counter()
    for _ in range(job.settings.steps_per_epoch):
        float(step(batch)["loss"])
    return time.perf_counter() - started


def main(project, steps):
    params = project.params
    changes = {"epochs": 2, "steps_per_epoch": steps, "validation_tiles": 16}
    settings, run = params.train_for("stability").overridden(changes), params.run("stability")
    shards = [project.tiles / slide.shard for slide in read_listing(project.tiles)]
    store = TileStore.open(shards, params.tile.size)
    layout = project.task.layout(params.tile, settings, 1)
    job = Job("benchmark", project.task, layout, store, store, settings, run, 0)
    seconds = epoch_seconds(job, project.models / "checkpoints"), bare_seconds(job)
    print(json.dumps([steps * settings.batch_size / each for each in seconds]))


if __name__ == "__main__":
    main(Project(Path(sys.argv[1])), int(sys.argv[2]))
