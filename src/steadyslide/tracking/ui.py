"""The MLflow UI for one project."""

import json
import os
import socket
import subprocess
import sys
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

import psutil

from steadyslide.core.errors import TrackingError
from steadyslide.tracking.credentials import without_password
from steadyslide.tracking.runs import close_dead_runs
from steadyslide.tracking.store import Store, connect

_LOOPBACK = "127.0.0.1"
_VIEW = "steadyslide"
_MAX_DOMAINS = 12
_COLUMNS = ("params.`alpha`", "params.`distortion`", "params.`kind`", "metrics.`val_worst`")


def serve(project: Path, experiment: str, port: int, say: Callable[[str], None]) -> None:
    """Serve the project's own store until interrupted, or say where its server is."""
    store = connect(project)
    close_dead_runs(store)
    page = _runs_page(store, store.experiment(experiment))
    if store.uri.startswith("http"):
        say(f"The runs are on the server: {without_password(store.uri).rstrip('/')}{page}")
        return
    with socket.socket() as probe:
        if probe.connect_ex((_LOOPBACK, port)) == 0:
            raise TrackingError(f"Port {port} is in use. Choose another with --port.")
    say(f"Open http://{_LOOPBACK}:{port}{page}\nStop with Ctrl-C.")
    options = ["--host", _LOOPBACK, "--port", str(port)]
    command = [sys.executable, "-m", "mlflow", "server", *options, "--workers", "1"]
    # Background jobs serve features that aren't used here, and take a gigabyte.
    environment = os.environ | {"MLFLOW_SERVER_ENABLE_JOB_EXECUTION": "false"}
    environment["MLFLOW_BACKEND_STORE_URI"] = store.uri  # `ps` would show an option's password
    with subprocess.Popen([*command, "--no-serve-artifacts"], env=environment) as server:
        try:
            if server.wait():
                raise TrackingError("The MLflow UI stopped; its own messages above say why.")
        finally:
            _stop(server.pid)


def _runs_page(store: Store, experiment_id: str) -> str:
    """Save a view of the runs with telling columns, and return its address."""
    names = {name for run in store.client.search_runs([experiment_id]) for name in run.data.metrics}
    aucs = [f"metrics.`{name}`" for name in sorted(names) if name.startswith("test_auc/")]
    view = json.dumps({"selectedColumns": [*_COLUMNS, *aucs[:_MAX_DOMAINS]]})
    store.client.set_experiment_tag(experiment_id, f"mlflow.sharedViewState.{_VIEW}", view)
    query = f"workflowType=machine_learning&viewStateShareKey={_VIEW}"
    return f"/#/experiments/{experiment_id}/runs?{query}"


def _stop(pid: int) -> None:
    with suppress(psutil.NoSuchProcess):
        launcher = psutil.Process(pid)
        for process in [*launcher.children(recursive=True), launcher]:
            process.terminate()
