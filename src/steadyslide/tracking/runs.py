"""One MLflow run for each trained network, which its evaluation then joins.

Everything logged is also in the project's files, so a store that lacks a run can be given it.
"""

import json
import logging
import os
import re
import socket
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any
from uuid import uuid4

import psutil
from mlflow.entities import Metric, Param
from mlflow.exceptions import MlflowException
from mlflow.utils.time import get_current_time_millis as _now
from pydantic import BaseModel

from steadyslide import __version__
from steadyslide.tracking.store import Store

if TYPE_CHECKING:
    from steadyslide.evaluation.results import ModelResult

logger = logging.getLogger(__name__)

_MAX_PARAM_LENGTH = 500
_SILENT_DAYS = 2  # after which a run on another machine counts as killed
_OUTAGE = "MLflow stopped answering. Training goes on; evaluate logs the rest."
_CURVES = {"loss": "loss/train", "val_bce": "loss/val_bce"}
_DOMAIN_METRICS = ("auc", "f1", "calibration_error", "accuracy", "object_f1")


class TrainingRecord(BaseModel, frozen=True):
    """training.json: what a network was trained with, and how that went."""

    experiment: str
    name: str
    key: str  # stands for the data, settings, seed and code
    params: dict[str, Any]
    data_hash: str | None
    git_commit: str | None
    git_dirty: bool
    run_id: str = ""
    history: list[dict[str, float]] = []


@contextmanager
def training_run(
    store: Store, record: TrainingRecord
) -> Iterator[tuple[str, Callable[[dict[str, float]], None]]]:
    """Yield the run's id and a function to log an epoch with. No outage stops the training."""
    run_id, is_reachable = uuid4().hex, True  # `finished_run` takes an id that the store lacks
    try:
        close_dead_runs(store)
        unfinished = _find(store, record, f"tags.key = '{record.key}' AND status != 'FINISHED'")
        run_id = unfinished or _create(store, record)
        store.client.update_run(run_id, "RUNNING")
        store.client.set_tag(run_id, "process", f"{socket.gethostname()} {os.getpid()}")
    except (MlflowException, OSError) as error:
        if isinstance(error, MlflowException) and error.get_http_status_code() < 500:
            raise  # a refusal, which waiting won't mend
        is_reachable = False
        logger.warning(_OUTAGE)

    def log_epoch(epoch: dict[str, float]) -> None:
        nonlocal is_reachable
        if is_reachable:
            try:
                _log_curves(store, run_id, [epoch])
            except (MlflowException, OSError):
                is_reachable = False
                logger.warning(_OUTAGE)

    status = "FAILED"
    try:
        yield run_id, log_epoch
        status = "FINISHED"
    except (KeyboardInterrupt, SystemExit):
        status = "KILLED"
        raise
    finally:
        with suppress(MlflowException, OSError):
            store.client.set_terminated(run_id, status)


def finished_run(store: Store, record: TrainingRecord) -> str:
    """Return the record's run in this store, after logging whatever the store lacks of it."""
    run_id = (
        _find(store, record, f"attributes.run_id = '{record.run_id}'")
        or _find(store, record, f"tags.copy_of = '{record.run_id}'")
        or _create(store, record)
    )
    logged = {point.step for point in store.client.get_metric_history(run_id, _CURVES["loss"])}
    _log_curves(store, run_id, [epoch for epoch in record.history if epoch["epoch"] not in logged])
    if store.client.get_run(run_id).info.status != "FINISHED":
        store.client.set_terminated(run_id)
    return run_id


def log_evaluation(
    store: Store, run_id: str, result: "ModelResult", artifacts: Mapping[str, list[Path]]
) -> None:
    """Log one seed's metrics, and files by the artifact folder that they go in."""
    values = {"threshold": result.threshold, "val_worst": result.val_worst}
    for group, domain, scores in result.groups():
        for metric in _DOMAIN_METRICS[:2] if scores.simulated else _DOMAIN_METRICS:
            if (value := scores[metric].value) is not None:
                values[f"{group}_{metric}/{_as_key(domain)}"] = value
    for domain, found in result.test_agreement.items():
        values |= {
            f"test_{key}/{_as_key(domain)}": value for key, value in found.headline().items()
        }
    store.client.log_batch(run_id, [Metric(k, v, _now(), 0) for k, v in values.items()])
    for folder, paths in artifacts.items():
        for path in paths:
            store.client.log_artifact(run_id, str(path), folder)


def close_dead_runs(store: Store) -> None:
    """Mark runs as killed whose process is gone: it had no chance to say so itself."""
    experiments = [experiment.experiment_id for experiment in store.client.search_experiments()]
    running = "status = 'RUNNING' AND tags.process LIKE '%'"
    for run in store.client.search_runs(experiments, running):
        process = run.data.tags["process"]
        if not re.fullmatch(r"\S+ \d+", process) or "steadyslide" not in run.data.tags:
            continue
        host, pid = process.split()
        if host == socket.gethostname():
            is_dead = not psutil.pid_exists(int(pid))
        else:
            points = store.client.get_metric_history(run.info.run_id, _CURVES["loss"])
            heard = max([run.info.start_time, *(point.timestamp for point in points)])
            is_dead = _now() - heard > _SILENT_DAYS * 86_400_000
        if is_dead:
            store.client.set_terminated(run.info.run_id, "KILLED")


def _find(store: Store, record: TrainingRecord, condition: str) -> str | None:
    runs = store.client.search_runs([store.experiment(record.experiment)], condition, max_results=1)
    return str(runs[0].info.run_id) if runs else None


def _create(store: Store, record: TrainingRecord) -> str:
    tags = {
        "key": record.key,
        "copy_of": record.run_id,
        "data_hash": record.data_hash,
        "git_dirty": str(record.git_dirty).lower(),
        "steadyslide": __version__,
        "mlflow.source.git.commit": record.git_commit,
        "mlflow.source.name": "dvc repro",
    }
    tags = {name: value for name, value in tags.items() if value}
    run = store.client.create_run(store.experiment(record.experiment), None, tags, record.name)
    run_id = str(run.info.run_id)
    params = [
        Param(name, text if len(text) <= _MAX_PARAM_LENGTH else "(too long: see params.json)")
        for name, text in _dotted(record.params)
    ]
    store.client.log_batch(run_id, params=params)
    store.client.log_dict(run_id, record.params, "params.json")
    return run_id


def _log_curves(store: Store, run_id: str, epochs: list[dict[str, float]]) -> None:
    points = [
        Metric(name, epoch[field], _now(), int(epoch["epoch"]))
        for epoch in epochs
        for field, name in _CURVES.items()
    ]
    store.client.log_batch(run_id, points)


def _dotted(params: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for name, value in params.items():
        if isinstance(value, Mapping):
            yield from _dotted(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value if isinstance(value, str) else json.dumps(value)


def _as_key(domain: str) -> str:
    return re.sub(r"[^\w-]+", "-", domain)[:150]
