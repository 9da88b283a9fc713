"""The training loop. It needs Keras with any backend, and neither DVC nor MLflow."""

import json
import math
import shutil
import time
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import keras
import numpy as np
from safetensors import SafetensorError

from steadyslide.core.errors import TrainingError
from steadyslide.core.files import drafting, write_json
from steadyslide.core.memory import keep_freed_memory
from steadyslide.core.progress import progress
from steadyslide.data.patches.batches import Batches
from steadyslide.data.patches.layout import Layout
from steadyslide.data.patches.pools import Places, PoolFiller
from steadyslide.data.patches.real_scans import RealScans
from steadyslide.data.tiles.shards import TileStore
from steadyslide.models.bundle import Bundle
from steadyslide.models.networks import NETWORKS
from steadyslide.models.networks.base import Network
from steadyslide.settings.training import RunSettings, TrainSettings
from steadyslide.tasks.base import Task
from steadyslide.training.distortions import Distorter
from steadyslide.training.feeding import Feed
from steadyslide.training.loss import StabilityModel
from steadyslide.training.optimizers import l2_weight, optimizer
from steadyslide.training.probing import target_probability, validation_bce
from steadyslide.training.restoring import restore

Epoch = dict[str, float]  # epoch, steps, seconds, loss and val_bce

_BEST = "best.weights.h5"
_STATE = "state.weights.h5"
_HISTORY = "history.json"


@dataclass(frozen=True)
class Job:
    name: str
    task: Task
    layout: Layout
    train: TileStore
    val: TileStore
    settings: TrainSettings
    run: RunSettings
    seed: int
    start: Bundle | Path | None = None  # a model to adapt, or a file of weights
    slide_weights: Sequence[float] | None = None  # one for each folder of `train`
    rescans: Sequence[Sequence[Path]] = ()  # the files of fields of each training section


def fit(
    job: Job,
    checkpoints: Path,
    on_epoch: Callable[[Epoch], None],
    devices: list[str] | None = None,
) -> tuple[keras.Model, list[Epoch]]:
    """Return the float32 network of the best epoch, and every epoch's losses.

    Training goes on from the last epoch in `checkpoints`, which must belong to this very job.
    """
    settings = job.settings
    examples, validation = (
        job.task.examples(tiles, job.layout, settings) for tiles in (job.train, job.val)
    )
    batches = Batches(examples, job.seed, job.run.alpha > 0)
    scans = RealScans(examples, job.rescans)
    weights = job.slide_weights or [1.0] * len(job.train.folders)
    filler = PoolFiller(examples, weights, job.seed)
    batches.pools = [filler.fill(sampler) for sampler in settings.samplers]
    settings = settings.scheduled(batches.steps_per_epoch)
    job, per_epoch = replace(job, settings=settings), settings.steps_per_epoch or 0
    steps = per_epoch * settings.epochs
    keras.utils.clear_session()
    with _on_every_gpu(devices):
        model = _compile(job, batches, steps)
    history: list[Epoch] = []
    if last := max(checkpoints.glob("epoch-*"), default=None):
        history = json.loads((last / _HISTORY).read_bytes())
        model.load_weights(last / _STATE)
    started = time.monotonic() - (history[-1]["seconds"] if history else 0)

    with progress(f"Training {job.name}", steps, per_epoch * len(history)) as advance:

        def end_step(step: int, logs: dict[str, float]) -> None:
            if step == 0:  # TensorFlow's generator has just reset this, at 15% of a CPU step
                keep_freed_memory(512)
            _require_finite(logs["loss"], job, len(history) + 1)
            advance()

        def end_epoch(epoch: int, logs: dict[str, float]) -> None:
            val_bce = validation_bce(model.network, validation, settings.validation_tiles)
            _require_finite(val_bce, job, epoch + 1)
            spent = {"steps": per_epoch * (epoch + 1), "seconds": round(time.monotonic() - started)}
            history.append({"epoch": epoch + 1, **spent, "loss": logs["loss"], "val_bce": val_bce})
            _save_checkpoint(model, history, checkpoints)
            on_epoch(history[-1])

        for number in range(settings.rounds):
            last_epoch = settings.epochs * (number + 1) // settings.rounds
            if len(history) >= last_epoch:
                continue
            if number:
                _mine(model.network, job, filler, batches, checkpoints / f"round-{number}")
            done = per_epoch * len(history)
            model.fit(
                Feed(batches, scans, model.distorter, settings, job.seed, range(done, steps)),
                epochs=last_epoch,
                initial_epoch=len(history),
                steps_per_epoch=per_epoch,
                callbacks=[_Hooks(end_step, end_epoch)],
                shuffle=False,
                verbose=0,
            )
    network = model.network
    if settings.precision != "float32" or model.replicas > 1:
        keras.config.set_dtype_policy("float32")
        network = job.task.build_network(job.layout, settings)
    network.load_weights(max(checkpoints.glob("epoch-*")) / _BEST)
    return network, history


def _mine(
    network: keras.Model, job: Job, filler: PoolFiller, batches: Batches, folder: Path
) -> None:
    """Fill pools with the network's false positives; keep them for a round that is resumed."""
    for number, sampler in enumerate(job.settings.samplers):
        if sampler.pool == "false-positives":
            if not (saved := folder / f"{number}.npy").exists():
                places = filler.fill(sampler, partial(target_probability, network, job.layout))
                with drafting(saved) as draft:
                    np.save(draft, places.rows)
            batches.pools[number] = Places(np.load(saved))


def best_epoch(history: list[Epoch]) -> Epoch:
    return min(history, key=lambda epoch: epoch["val_bce"])


class _Hooks(keras.callbacks.Callback):  # type: ignore[misc]
    def __init__(self, end_step: Callable[..., None], end_epoch: Callable[..., None]) -> None:
        super().__init__()
        self.on_train_batch_end = end_step
        self.on_epoch_end = end_epoch


def _on_every_gpu(devices: list[str] | None) -> AbstractContextManager[object]:
    """With TensorFlow, share each batch among `devices`, by default all GPUs."""
    if keras.backend.backend() != "tensorflow":
        return nullcontext()
    import tensorflow as tf

    devices = devices or [device.name for device in tf.config.list_logical_devices("GPU")]
    return tf.distribute.MirroredStrategy(devices).scope() if len(devices) > 1 else nullcontext()


def _compile(job: Job, batches: Batches, steps: int) -> StabilityModel:
    keras.utils.set_random_seed(job.seed)
    keras.config.set_dtype_policy(job.settings.precision)
    network = job.task.build_network(job.layout, job.settings)
    described = NETWORKS[job.settings.network]
    described.adapt(network, lambda: np.concatenate([batches.at(step)[0] for step in range(8)]))
    if isinstance(job.start, Bundle):
        keras.config.set_dtype_policy("float32")
        exact = job.task.build_network(job.layout, job.settings)
        restore(exact, job.start)
        network.set_weights(exact.get_weights())
    elif job.start:
        load_start_weights(described, network, job.start)
    distorter = Distorter(job.run, job.layout.mpp, job.layout.side, job.layout.cell > 1)
    model = StabilityModel(
        network, job.run, distorter, l2_weight(job.settings), job.settings.pair_weight
    )
    for layer in network._flatten_layers():
        if isinstance(layer, keras.layers.BatchNormalization):
            # Running statistics lag in a short run, and are noisy if they forget too fast.
            layer.momentum = 1 - 1 / min(max(steps / 25, 4), 100)
            layer.synchronized = model.replicas > 1
            layer.trainable = not isinstance(job.start, Bundle)  # its statistics are gone
    descent = optimizer(job.settings, steps)
    if job.settings.precision == "mixed_float16":
        # Keras would do this for a float16 model, but the distortions and the loss are float32.
        descent = keras.optimizers.LossScaleOptimizer(descent)
    model.compile(descent)
    model.optimizer.build(model.trainable_variables)
    return model


def load_start_weights(described: Network, network: keras.Model, path: Path) -> None:
    try:
        described.load_weights(network, path)
    except (KeyError, OSError, ValueError, SafetensorError) as error:
        cause = f"It lacks {error}." if isinstance(error, KeyError) else str(error).splitlines()[0]
        raise TrainingError(
            f"Cannot start from {path}: {cause} "
            "Set train.weights to a file of this network, or null."
        ) from error


def _require_finite(loss: float, job: Job, epoch: int) -> None:
    if not math.isfinite(loss):
        raise TrainingError(
            f"The loss of {job.name} became {loss} in epoch {epoch}. "
            "Lower train.learning_rate or this run's alpha in params.yaml."
        )


def _save_checkpoint(model: StabilityModel, history: list[Epoch], checkpoints: Path) -> None:
    earlier = sorted(checkpoints.glob("epoch-*"))
    with drafting(checkpoints / f"epoch-{len(history):06}") as draft:
        draft.mkdir()
        model.save_weights(draft / _STATE)
        write_json(draft / _HISTORY, history)
        if best_epoch(history) is history[-1]:
            model.network.save_weights(draft / _BEST)
        else:
            shutil.copyfile(earlier[-1] / _BEST, draft / _BEST)
    for folder in earlier:
        shutil.rmtree(folder)
