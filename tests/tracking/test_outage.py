"""A server that dies. It is a stand-in that lists no experiments, and then hangs up."""

import base64
import os
import threading
import traceback
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

import steadyslide
from steadyslide.core.errors import TrackingError
from steadyslide.tracking.credentials import login_apart
from steadyslide.tracking.runs import TrainingRecord, finished_run, training_run
from steadyslide.tracking.store import connect
from tests import commands

PASSWORD = "s3cret%21/@pass"
EPOCH = {"epoch": 1, "loss": 0.5, "val_bce": 0.6}


class AnswersOnce(BaseHTTPRequestHandler):
    def do_POST(self):
        self.rfile.read(int(self.headers["Content-Length"]))
        self.server.logins.append(self.headers["Authorization"])
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"{}")


@pytest.fixture
def server(monkeypatch):
    def serve():
        with server:
            server.handle_request()

    server = HTTPServer(("127.0.0.1", 0), AnswersOnce)
    server.logins, server.uri = [], f"http://ada:{PASSWORD}@127.0.0.1:{server.server_port}"
    threading.Thread(target=serve, daemon=True).start()
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server.uri)
    monkeypatch.setenv("MLFLOW_HTTP_REQUEST_MAX_RETRIES", "0")
    return server


def test_a_command_logs_in_and_prints_no_password_when_the_server_dies(server, tmp_path):
    (tmp_path / "params.yaml").write_text("{name: a, task: tiles, runs: {a: {}}}")
    env = {"MLFLOW_TRACKING_URI": server.uri}
    printed = commands.steadyslide("ui", cwd=tmp_path, env=env, status=1)
    assert server.logins == ["Basic " + base64.b64encode(b"ada:s3cret!/@pass").decode()]
    assert f"http://127.0.0.1:{server.server_port}" in printed
    assert "s3cret" not in printed


@pytest.mark.parametrize(
    "uri", [None, "unknown://ada:s3cret@127.0.0.1", "unknown://ada:s3cret/x@127.0.0.1"]
)
def test_no_error_in_python_holds_the_password(server, monkeypatch, uri):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", uri or server.uri)
    with pytest.raises(TrackingError) as caught:
        steadyslide.inspect("models:/a@champion")
    assert "s3cret" not in "".join(traceback.format_exception(caught.value))
    assert os.environ["MLFLOW_TRACKING_URI"] == (uri or server.uri)
    assert "MLFLOW_TRACKING_PASSWORD" not in os.environ


def test_a_run_that_starts_in_an_outage_trains_and_is_logged_once_later(
    server, tmp_path, monkeypatch, caplog
):
    facts = {"data_hash": None, "git_commit": None, "git_dirty": False}
    record = TrainingRecord(experiment="a", name="seed 1", key="k", params={"seed": 1}, **facts)
    with login_apart(), training_run(connect(tmp_path), record) as (run_id, log_epoch):
        log_epoch(EPOCH)
    assert caplog.text.count("Training goes on") == 1

    monkeypatch.delenv("MLFLOW_TRACKING_URI")
    store, record = (
        connect(tmp_path),
        record.model_copy(update={"run_id": run_id, "history": [EPOCH]}),
    )
    (logged,) = {finished_run(store, record) for _ in range(2)}
    run = store.client.get_run(logged)
    assert (run.info.status, run.data.params, run.data.metrics["loss/train"]) == (
        "FINISHED",
        {"seed": "1"},
        0.5,
    )
