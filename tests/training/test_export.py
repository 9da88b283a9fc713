import gc

import keras
import numpy as np
import pytest

from steadyslide.core.errors import TrainingError
from steadyslide.models.networks import NETWORKS, SEGMENTERS
from steadyslide.pipeline.project import Project
from steadyslide.pipeline.stages import train as stage
from steadyslide.settings.training import TrainSettings
from steadyslide.training.restoring import restore
from tests.training.exported import bundle_of
from tests.training.test_networks import built

CASES = [("tiles", name) for name in NETWORKS]
CASES += [("pixels", name) for name in SEGMENTERS]


@pytest.fixture
def quick_converter(monkeypatch):
    """tf2onnx copies the graph before each of its steps, and Python would scan every copy."""
    monkeypatch.setenv("TF2ONNX_CATCH_ERRORS", "false")
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize(("task", "name"), CASES)
def test_every_networks_export_gives_what_keras_gives(quick_converter, task, name):
    side = 80 if name.startswith("inception") else 32
    network, layout, _ = built(task, side, network=name, width=4, coarsest=8)
    rng = np.random.default_rng(0)
    images = rng.integers(0, rng.integers(64, 256, (8, 1, 1, 3)), (8, side, side, 3), np.uint8)
    # Without statistics of its own, a deep network gives all images the same output.
    for layer in network._flatten_layers():
        if isinstance(layer, keras.layers.BatchNormalization):
            layer.momentum = 0.0
    network(np.float32(images), training=True)
    expected = np.asarray(network(np.float32(images)))
    bundle = bundle_of(network, layout, task)
    exported = bundle.logits(images)
    assert exported.shape == expected.shape
    assert np.abs(exported - expected).max() < expected.std(0).mean() / 100
    if not NETWORKS[name].settings_error(TrainSettings(start_from="champion"), side):
        again, _, _ = built(task, side, network=name, width=4, coarsest=8)
        restore(again, bundle)
        assert np.abs(again(np.float32(images)) - expected).max() < expected.std(0).mean() / 100


def test_resnet50_takes_pixels_as_its_published_weights_expect():
    images = np.random.default_rng(0).uniform(0, 255, (2, 4, 4, 3)).astype(np.float32)
    preprocess = NETWORKS["resnet50"].preprocess
    assert np.array_equal(
        preprocess(images), keras.applications.resnet50.preprocess_input(images.copy())
    )


def test_a_network_whose_graph_would_not_run_is_refused_untrained(tmp_path, monkeypatch):
    def backbone(**_):
        return keras.layers.Conv2D(4, 1)

    stray_input = keras.applications.resnet50.preprocess_input
    monkeypatch.setattr(keras.applications, "ResNet50", backbone)
    monkeypatch.setattr(NETWORKS["resnet50"], "preprocess", stray_input)
    monkeypatch.setattr(stage, "checked_slides", lambda *_: [])
    monkeypatch.setattr(stage, "connect", lambda _: None)
    monkeypatch.setattr(stage.Trainer, "fit", lambda *_: pytest.fail("it was trained"))
    params = "{name: a, task: tiles, tile: {size: 32}, train: {network: resnet50}, runs: {a: {}}}"
    (tmp_path / "params.yaml").write_text(params)
    with pytest.raises(TrainingError, match=r"resnet50 can't be exported .* Required inputs"):
        stage.train(Project(tmp_path), "a")
