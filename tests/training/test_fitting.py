import pickle
import sys

import keras
import numpy as np
import pytest
import tensorflow as tf

from steadyslide.core.errors import TrainingError
from steadyslide.models.networks import NETWORKS
from steadyslide.settings.training import RunSettings, TrainSettings
from steadyslide.training import feeding
from steadyslide.training.export import require_exportable
from steadyslide.training.fitting import Job, best_epoch, fit, load_start_weights
from tests.commands import run
from tests.models import scene
from tests.tasks import TASKS, layout_of
from tests.training.exported import bundle_of

STABILITY = RunSettings(alpha=1, distortion="stain", supervise="both")


def job(store, task="tiles", seed=0, run=STABILITY, **train):
    small = {"network": "five-conv", "width": 4, "epochs": 3, "steps_per_epoch": 6, "batch_size": 8}
    settings = TrainSettings(**small | train)
    return Job(
        "test",
        TASKS[task],
        layout_of(task, store.size, settings),
        store,
        store,
        settings,
        run,
        seed,
    )


def tile_network(size, **settings):
    return TASKS["tiles"].build_network(
        layout_of("tiles", size, TrainSettings(**settings)), TrainSettings(**settings)
    )


def weights(network):
    return np.concatenate([values.ravel() for values in network.get_weights()])


def without_times(history):
    return [epoch | {"seconds": 0} for epoch in history]


def test_the_seed_decides_the_result_also_across_an_interruption(store_of, tmp_path):
    store, seen = store_of("tiles"), []
    whole, history = fit(job(store), tmp_path / "whole", lambda _: None)
    require_exportable(
        TASKS["tiles"], job(store).layout, job(store).settings
    )  # it draws random weights too

    def interrupt(_):
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(job(store), tmp_path / "resumed", interrupt)
    resumed, resumed_history = fit(job(store), tmp_path / "resumed", seen.append)
    assert [epoch["epoch"] for epoch in seen] == [2, 3]
    assert without_times(resumed_history) == without_times(history)
    assert np.array_equal(weights(resumed), weights(whole))
    finished, _ = fit(job(store), tmp_path / "resumed", interrupt)
    assert np.array_equal(weights(finished), weights(whole))
    other, _ = fit(job(store, seed=1), tmp_path / "other", lambda _: None)
    assert not np.array_equal(weights(other), weights(whole))


def test_the_pixel_network_learns_and_its_export_needs_no_more_than_its_halo(store_of, tmp_path):
    settings = {"network": "compact", "steps_per_epoch": 50, "learning_rate": 0.02}
    pixel_job = job(store_of("pixels", 64), "pixels", run=RunSettings(), **settings)
    network, history = fit(pixel_job, tmp_path, lambda _: None)
    assert best_epoch(history)["val_bce"] < 0.3
    assert history[-1]["loss"] < history[0]["loss"]
    bundle = bundle_of(network, pixel_job.layout, pixel_job.task.key)
    image = scene()[0][None]
    whole = bundle.logits(image)
    assert np.allclose(whole, network.predict_on_batch(np.float32(image)), atol=1e-3)
    halo = bundle.card.window.halo
    part = bundle.logits(image[:, 192 - halo : 256 + halo, 256 - halo : 320 + halo])
    core = np.s_[halo // 2 : -halo // 2]
    assert np.allclose(part[0, core, core], whole[0, 96:128, 128:160], atol=1e-5)


def test_a_second_round_draws_the_first_ones_false_positives_also_when_resumed(store_of, tmp_path):
    paper = {"network": "alexnet", "patch": 32, "optimizer": "adagrad", "validation_tiles": 8}
    samplers = [{"pool": "target"}, {"pool": "false-positives"}]
    two_rounds = job(
        store_of("pixels", 64), "pixels", 0, RunSettings(), rounds=2, samplers=samplers, **paper
    )
    whole, _ = fit(two_rounds, tmp_path / "whole", lambda _: None)

    def interrupt(epoch):
        if epoch["epoch"] == 2:  # the second round has another epoch to go
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        fit(two_rounds, tmp_path / "resumed", interrupt)
    assert (tmp_path / "resumed/round-1/1.npy").exists()
    assert np.array_equal(weights(fit(two_rounds, tmp_path / "resumed", print)[0]), weights(whole))


def test_the_best_epoch_is_kept_and_not_the_last(store_of, tmp_path, monkeypatch):
    scores, snapshots = iter([0.5, 0.2, 0.4]), []

    def scripted(network, *_):
        snapshots.append(weights(network))
        return next(scores)

    monkeypatch.setattr("steadyslide.training.fitting.validation_bce", scripted)
    network, _ = fit(job(store_of("tiles"), run=RunSettings()), tmp_path, lambda _: None)
    assert [np.array_equal(weights(network), one) for one in snapshots] == [False, True, False]


def test_float16_learns_from_gradients_that_are_too_small_for_it(store_of, tmp_path, monkeypatch):
    faint = 1e-7  # the least float16 is 6e-8
    monkeypatch.setattr(feeding, "per_image_of_batch", lambda targets: targets * np.float32(faint))
    one_step = {"epochs": 1, "steps_per_epoch": 1, "optimizer": "sgd", "learning_rate": 0.1 / faint}
    store, steps = store_of("tiles"), []
    for precision in ("float32", "mixed_float16"):
        faint_job = job(store, run=RunSettings(), precision=precision, **one_step)
        keras.utils.set_random_seed(0)
        start = faint_job.task.build_network(faint_job.layout, faint_job.settings).get_weights()[0]
        network, _ = fit(faint_job, tmp_path / precision, lambda _: None)
        steps.append(network.get_weights()[0] - start)
    exact, mixed = steps
    # On a CPU, float16's rounding alone makes 0.3 at any size of gradient; no step at all makes 1.
    assert np.linalg.norm(mixed - exact) < 0.5 * np.linalg.norm(exact)


def test_a_loss_that_is_not_finite_stops_the_run(store_of, tmp_path):
    runaway = job(store_of("tiles"), run=RunSettings(), optimizer="sgd", learning_rate=1e30)
    with pytest.raises(
        TrainingError, match=r"became (nan|inf) in epoch 1. Lower train.learning_rate"
    ):
        fit(runaway, tmp_path, lambda _: None)


@pytest.mark.parametrize("name", ["compact", "inception-v3", "resnet50", "inception-resnet-v2"])
def test_every_architecture_trains(store_of, tmp_path, name):
    store = store_of("tiles", 80)
    few = {"epochs": 1, "steps_per_epoch": 3, "batch_size": 2, "validation_tiles": 2}
    tile_job = job(store, network=name, optimizer="sgd", learning_rate=1e-4, **few)
    keras.utils.set_random_seed(0)
    start = tile_job.task.build_network(tile_job.layout, tile_job.settings).get_weights()[-2]
    tf.config.run_functions_eagerly(True)  # three steps take less time than tracing them
    try:
        network, _ = fit(tile_job, tmp_path, lambda _: None)
    finally:
        tf.config.run_functions_eagerly(False)
    assert not np.array_equal(network.get_weights()[-2], start)


def test_training_starts_from_a_runs_weights_or_an_applications(tmp_path):
    path = tmp_path / "start.weights.h5"
    source, target = (tile_network(32, network="five-conv", width=4) for _ in range(2))
    source.save_weights(path)
    load_start_weights(NETWORKS["five-conv"], target, path)
    assert np.array_equal(weights(source), weights(target))
    resnet = tile_network(32, network="resnet50")
    with pytest.raises(TrainingError, match=r"Cannot start from .*start.weights.h5"):
        load_start_weights(NETWORKS["resnet50"], resnet, path)
    published = keras.applications.ResNet50(include_top=False, weights=None)
    published.save_weights(path)
    load_start_weights(NETWORKS["resnet50"], resnet, path)
    assert np.array_equal(weights(resnet.get_layer("resnet50")), weights(published))


TWO_DEVICES = """
import pickle, sys, pathlib, numpy, tensorflow as tf
cpu = tf.config.list_physical_devices("CPU")[0]
tf.config.set_logical_device_configuration(cpu, [tf.config.LogicalDeviceConfiguration()] * 2)
from steadyslide.training.fitting import fit
job = pickle.loads(pathlib.Path("job").read_bytes())
results = [fit(job, pathlib.Path(str(n)), print, ["CPU:0", "CPU:1"][:n]) for n in (1, 2)]
assert not {"dvc", "mlflow"} & sys.modules.keys()
pathlib.Path("results").write_bytes(pickle.dumps([(n.get_weights(), h) for n, h in results]))
"""


def test_two_devices_give_one_devices_result(store_of, tmp_path):
    shared = job(
        store_of("tiles"), epochs=1, steps_per_epoch=4, optimizer="sgd", learning_rate=0.01
    )
    (tmp_path / "job").write_bytes(pickle.dumps(shared))
    run(sys.executable, "-c", TWO_DEVICES, cwd=tmp_path)
    (one, one_history), (two, two_history) = pickle.loads((tmp_path / "results").read_bytes())
    assert without_times(two_history)[0] == pytest.approx(without_times(one_history)[0], rel=1e-3)
    assert all(np.allclose(a, b, atol=1e-3) for a, b in zip(one, two, strict=True))
