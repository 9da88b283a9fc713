"""Encoders whose weights lie outside their graph, and bundles that come from a hub."""

import hashlib
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from threading import Thread

import numpy as np
import onnx
import pytest
from huggingface_hub import constants
from PIL import Image

import steadyslide
from steadyslide.api import load_model
from steadyslide.core.errors import BundleError, HubError
from steadyslide.io.slides.slide import open_slide
from steadyslide.models.bundle import load_bundle
from steadyslide.models.encoders.encoder import Encoder
from steadyslide.models.encoders.loading import DEFAULT, DEFAULT_GRAPH, choose_encoder
from steadyslide.models.graphs import RGB, GraphBuilder
from steadyslide.models.weights import WEIGHTS, Weights
from steadyslide.teaching.learner import Learner
from tests.models import purple_finder, scene
from tests.teaching.test_learner import STROKES, maps

COMMIT = "c0" * 20


@pytest.fixture
def hub(tmp_path, monkeypatch):
    """Serves the folder that it returns, where OWNER/NAME/ is a model, as the hub would."""

    class Files(BaseHTTPRequestHandler):
        def do_HEAD(self):
            owner, name, _, _, file = self.path[1:].split("/")
            path = tmp_path / "hub" / owner / name / file
            fault = "EntryNotFound" if path.parent.exists() else "RepoNotFound"
            content = path.read_bytes() if path.exists() else b""
            self.send_response(200 if content else 404)
            self.send_header("X-Error-Code", "GatedRepo" if name == "gated" else fault)
            self.send_header("X-Repo-Commit", COMMIT)
            self.send_header("ETag", hashlib.sha256(content).hexdigest())
            self.send_header("Content-Length", str(len(content)))
            self.end_headers()
            return content

        def do_GET(self):
            self.wfile.write(self.do_HEAD())

    with ThreadingHTTPServer(("127.0.0.1", 0), Files) as server:
        Thread(target=server.serve_forever, args=[0.01]).start()
        address = f"http://127.0.0.1:{server.server_port}"
        template = constants.HUGGINGFACE_CO_URL_TEMPLATE.replace(constants.ENDPOINT, address)
        monkeypatch.setattr(constants, "HUGGINGFACE_CO_URL_TEMPLATE", template)
        monkeypatch.setattr(constants, "ENDPOINT", address)
        monkeypatch.setattr(constants, "HF_HUB_CACHE", str(tmp_path / "cache"))
        monkeypatch.setattr(constants, "HF_HUB_OFFLINE", False)
        monkeypatch.setattr(constants, "HF_HUB_DISABLE_IMPLICIT_TOKEN", True)
        yield tmp_path / "hub"
        server.shutdown()


@pytest.fixture
def slide(tmp_path):
    Image.fromarray(scene(504, 420)[0]).save(tmp_path / "scene.png")
    with open_slide(tmp_path / "scene.png", 1.0) as opened:
        yield opened


def small_encoder(folder):
    add = GraphBuilder("small")
    planes = add("Transpose", add("Cast", RGB, to=onnx.TensorProto.FLOAT), perm=[0, 3, 1, 2])
    kernels = np.random.default_rng(0).random((4, 3, 16, 16)) / 1e5
    grid = add("Transpose", add("Conv", planes, kernels, strides=[16, 16]), perm=[0, 2, 3, 1])
    model = add.model({RGB: onnx.TensorProto.UINT8}, grid)
    onnx.save(model, folder / "small.onnx", save_as_external_data=True, location=WEIGHTS)
    return Encoder("small", (folder / "small.onnx").read_bytes(), Weights.read(folder / WEIGHTS))


def test_a_published_bundle_brings_its_weights_and_runs_offline_afterwards(
    hub, slide, tmp_path, monkeypatch
):
    learner = Learner(1, small_encoder(tmp_path))
    learner.learn([(slide, STROKES)], ["Ring"]).save(hub / "lab/ring")
    (hub / "lab/ring/run.py").write_text("print()")
    published = load_model("hf://lab/ring")
    assert np.array_equal(maps(slide, published)[0], maps(slide, learner.model)[0])
    fetched = {path.name for path in (tmp_path / "cache").glob(f"*/snapshots/{COMMIT}/*")}
    assert fetched == {"model.json", "model.onnx", WEIGHTS}

    monkeypatch.setattr(constants, "HF_HUB_OFFLINE", True)
    (outcome,) = steadyslide.segment(slide.path, model="hf://lab/ring", out=tmp_path / "o", mpp=1)
    assert outcome.summary["model"]["digest"] == published.digest
    assert steadyslide.inspect(f"hf://lab/ring@{COMMIT}")["encoder"] == "small"
    with pytest.raises(HubError, match="Cannot download hf://lab/other"):
        load_model("hf://lab/other")

    (hub / "lab/ring" / WEIGHTS).write_bytes(b"other weights")
    with pytest.raises(BundleError, match=r"weights\.bin is damaged"):
        load_bundle(hub / "lab/ring")


@pytest.mark.parametrize(
    ("address", "message"),
    [
        ("hf://lab", "is no address"),
        ("hf://lab/../purple", "is no address"),
        ("hf://lab/absent", "was not found"),
        ("hf://lab/gated", "is gated"),
        ("hf://lab/empty", "has no model.json"),
        ("hf://lab/purple", "model.onnx is damaged"),
    ],
)
def test_an_address_with_no_sound_bundle_names_the_cause(hub, address, message):
    (hub / "lab/empty").mkdir(parents=True)
    purple_finder().save(hub / "lab/purple")
    (hub / "lab/purple/model.onnx").write_bytes(purple_finder(blur=5).graph)
    with pytest.raises(steadyslide.SteadyslideError, match=message):
        load_model(address)


def test_the_default_encoder_must_be_the_pinned_file(hub):
    (folder := hub / DEFAULT.name).mkdir(parents=True)
    (folder / "config.json").write_text("{}")
    (folder / "model.safetensors").write_bytes(b"other weights")
    with pytest.raises(steadyslide.SteadyslideError, match="has the SHA-256"):
        choose_encoder()


def test_the_default_encoders_graph_holds_no_weights():
    graph = onnx.load(DEFAULT_GRAPH, load_external_data=False).graph
    assert [one.name for one in graph.initializer if not one.external_data] == ["mean", "std"]
    assert DEFAULT_GRAPH.stat().st_size < 100_000


def test_the_default_encoder_finds_the_ring(slide, tmp_path):
    if not (encoder := choose_encoder()):
        pytest.skip("needs the default encoder from Hugging Face")
    Learner(1, encoder).learn([(slide, STROKES)], ["Ring"]).save(tmp_path / "model")
    found = maps(slide, load_bundle(tmp_path / "model"))[1]
    y, x = np.indices(found.shape) * 4 + 2
    off_centre = np.abs(np.hypot(x - 300, y - 240) - 90)  # the ring is 60 px wide
    # Its edge is placed to within one of the encoder's patches, of 16 px.
    assert found[off_centre < 30 - 16].all()
    assert found[off_centre > 30 + 16].mean() < 0.01
