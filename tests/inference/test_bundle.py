import hashlib
import json

import pytest

from steadyslide.core.errors import BundleError
from steadyslide.core.files import digest
from steadyslide.models.bundle import load_bundle
from tests.models import purple_finder

WINDOW = purple_finder().card.window.model_dump()


def test_a_saved_bundle_comes_back_the_same(tmp_path):
    bundle = purple_finder(threshold=0.3)
    bundle.save(tmp_path)
    assert load_bundle(tmp_path).digest == bundle.digest != purple_finder().digest


def test_a_released_bundle_keeps_its_digest_and_is_saved_as_it_was(shared, tmp_path):
    folder = shared / "released/7116509/nuclei"
    bundle = load_bundle(folder)
    bundle.save(tmp_path)
    stored = json.loads((folder / "model.json").read_text())
    assert json.loads((tmp_path / "model.json").read_text()) == stored
    assert bundle.digest == digest(stored)


@pytest.mark.parametrize(
    ("changes", "graph", "message"),
    [
        ({"format_version": 9, "novelty": 1}, None, r"model.json has format version 9.*Upgrade"),
        ({"calibration": {"slope": 1.0}}, None, "it lacks intercept"),
        ({"threshold": 7}, None, r"model.json is damaged \(threshold"),
        ({"window": WINDOW | {"cell": 4}}, None, "does not fit"),
        ({"classes": ["other", "a", "b"]}, None, "does not fit"),
        ({"window": {"size": 32, "cell": 2, "align": 16, "halo": 16}}, None, "lacks block, fixed, margin"),
        ({}, b"cut", "model.onnx is damaged"),
        ({"onnx_sha256": hashlib.sha256(b"cut").hexdigest()}, b"cut", "model.onnx does not run"),
    ],
)
def test_a_damaged_or_newer_bundle_is_refused_by_name(tmp_path, changes, graph, message):
    purple_finder().save(tmp_path)
    card = tmp_path / "model.json"
    card.write_text(json.dumps(json.loads(card.read_text()) | changes))
    if graph:
        (tmp_path / "model.onnx").write_bytes(graph)
    with pytest.raises(BundleError, match=message):
        load_bundle(tmp_path)


@pytest.mark.parametrize("text", ["", "[]", "{", '{"name": "a"}', "[" * 100_000])
def test_a_card_that_is_no_card_is_refused(tmp_path, text):
    (tmp_path / "model.json").write_text(text)
    with pytest.raises(BundleError, match=r"model.json is damaged"):
        load_bundle(tmp_path)
