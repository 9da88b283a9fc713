import hashlib

import pytest

from steadyslide.core.errors import TrainingError
from steadyslide.pipeline.project import Project
from steadyslide.pipeline.scaffold import project_files, recipes
from steadyslide.pipeline.weights import start_weights
from steadyslide.settings.training import TrainSettings

SHA256 = hashlib.sha256(b"weights").hexdigest()


@pytest.fixture
def download(tmp_path, monkeypatch):
    """Tests reach no model hub: every address gives this file."""
    (path := tmp_path / "download").write_bytes(b"weights")
    monkeypatch.setattr("huggingface_hub.hf_hub_download", lambda *_, **__: str(path))
    return path


def start(weights, sha256=None):
    return start_weights(Project(), TrainSettings(weights=weights, weights_sha256=sha256))


def test_a_download_must_have_the_hash_in_the_settings(download):
    assert start("hf://a/b/c", SHA256) == start("hf://a/b/c", SHA256.upper()) == download
    download.write_bytes(b"changed")
    with pytest.raises(TrainingError, match=f"not {SHA256}"):
        start("hf://a/b/c", SHA256)


@pytest.mark.parametrize("address", ["hf://a/b/c", "hf://a/b@main/c"])
def test_an_address_that_can_change_needs_a_hash_and_a_commit_does_not(download, address):
    with pytest.raises(TrainingError, match=f"weights_sha256: {SHA256}"):
        start(address)
    assert start(f"hf://a/b@{'1f' * 20}/c") == download


def test_the_recipes_pin_their_weights_also_in_projects_made_before_they_did(download, tmp_path):
    pinned = []
    for recipe in recipes():
        (tmp_path / "params.yaml").write_text(project_files(recipe)["params.yaml"], "utf-8")
        params = Project(tmp_path).params
        for settings in map(params.train_for, params.runs):
            if settings.weights is None:
                assert start_weights(Project(), settings) is None
                continue
            pinned.append(recipe)
            for sha256 in (settings.weights_sha256, None):
                with pytest.raises(TrainingError, match=f"not {settings.weights_sha256}"):
                    start(settings.weights, sha256)
    assert set(pinned) == {"idc", "lymphoma", "mitoses"}
