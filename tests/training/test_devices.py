import json
import os
from importlib.util import find_spec

import keras
import numpy as np
import onnxruntime
import pytest

from steadyslide.core.devices import warn_of_unused_gpu
from steadyslide.models.bundle import load_bundle, open_session
from steadyslide.pipeline.stages.split import split
from steadyslide.pipeline.stages.tile import tile
from steadyslide.pipeline.stages.validate import validate
from steadyslide.training.devices import describe_device
from tests.cohorts import project_of, write_images
from tests.commands import IS_WINDOWS, steadyslide
from tests.models import purple_finder

COMMANDS = {"train": describe_device, "segment": lambda: purple_finder().provider}


@pytest.fixture
def driver(tmp_path, monkeypatch):
    """Return a function that puts a stand-in for nvidia-smi on PATH."""
    if IS_WINDOWS or keras.distribution.list_devices() != ["cpu:0"]:
        pytest.skip("needs a POSIX shell, and no real GPU")
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    warn_of_unused_gpu.cache_clear()
    open_session.cache_clear()

    def install(script):
        (tmp_path / "nvidia-smi").write_text(f"#!/bin/sh\n{script}\n")
        (tmp_path / "nvidia-smi").chmod(0o755)

    return install


@pytest.mark.parametrize(
    ("command", "visible", "cause"),
    [
        ("train", None, "Install the extra `gpu`"),
        ("train", "-1", "CUDA_VISIBLE_DEVICES hides it"),
        ("segment", None, "pip uninstall onnxruntime"),
        ("segment", "", "CUDA_VISIBLE_DEVICES hides it"),
    ],
)
def test_an_unused_gpu_is_named_once_with_the_cause(
    driver, monkeypatch, caplog, command, visible, cause
):
    driver("echo 'Some Card'")
    if visible is not None:
        monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert all("CPU" in COMMANDS[command]() for _ in range(2))
    (message,) = caplog.messages
    assert "Some Card" in message
    assert cause in message


@pytest.mark.parametrize("command", COMMANDS)
def test_a_driver_without_a_gpu_gets_no_warning(driver, caplog, command):
    driver("echo 'No devices were found'; exit 6")
    assert "CPU" in COMMANDS[command]()
    assert caplog.messages == []


@pytest.mark.filterwarnings("ignore:Specified provider")
def test_a_runtime_for_gpus_loads_cuda_first_and_says_if_that_failed(driver, monkeypatch, caplog):
    driver("echo 'Some Card'")
    loaded, providers = [], ["CUDAExecutionProvider", "CPUExecutionProvider"]
    monkeypatch.setattr(onnxruntime, "get_available_providers", lambda: providers)
    monkeypatch.setattr(onnxruntime, "preload_dlls", lambda: loaded.append(True))
    assert (purple_finder().provider, loaded) == ("CPUExecutionProvider", [True])
    assert "can't load CUDA" in caplog.text


@pytest.mark.skipif(not find_spec("jax"), reason="needs jax, which the pins leave out")
def test_a_model_trained_with_jax_becomes_a_bundle(tmp_path):
    rows = write_images(tmp_path, 6)
    rows = [row | {"split": ("train", "val", "test")[n // 2]} for n, row in enumerate(rows)]
    run = {"alpha": 1, "distortion": "stain", "supervise": "both"}
    train = {"width": 4, "coarsest": 8, "epochs": 2, "steps_per_epoch": 5, "batch_size": 4}
    project = project_of(tmp_path, rows, task="pixels", train=train, runs={"a": run})
    for stage in split, tile, validate:
        stage(project)
    printed = steadyslide("train", "a", cwd=tmp_path, env={"KERAS_BACKEND": "jax"})
    assert "with jax" in printed
    folder, settings = tmp_path / "models/trained/a/seed-0", project.params.train
    assert len(json.loads((folder / "training.json").read_bytes())["history"]) == 2
    layout = project.task.layout(project.params.tile, settings, 1)
    network = project.task.build_network(layout, settings)
    network.load_weights(folder / "network.weights.h5")
    images = np.random.default_rng(0).integers(256, size=(2, 64, 96, 3), dtype=np.uint8)
    expected = np.asarray(network(np.float32(images)))
    assert np.abs(load_bundle(folder).logits(images) - expected).max() < expected.std() / 100
