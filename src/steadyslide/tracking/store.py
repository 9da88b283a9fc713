"""Where MLflow keeps things: SQLite under mlruns/, or the server in MLFLOW_TRACKING_URI."""

import os
import sqlite3
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import mlflow
from filelock import FileLock
from mlflow.exceptions import MlflowException
from sqlalchemy.exc import SQLAlchemyError

from steadyslide.core.errors import TrackingError
from steadyslide.core.files import write_text
from steadyslide.tracking.credentials import without_password

_DATABASE = "mlflow.db"
_BUSY_SECONDS = 20  # as MLflow waits for another writer
_OPENS_AS_TRAINING = {"mlflow.experimentKind": "custom_model_development"}
_PATH_COLUMNS = (
    ("experiments", "artifact_location"),
    ("runs", "artifact_uri"),
    ("model_versions", "source"),
    ("model_versions", "storage_location"),
)


@dataclass(frozen=True)
class Store:
    client: Any
    uri: str
    artifacts: Path | None  # None where a server chooses

    def experiment(self, name: str) -> str:
        found = self.client.get_experiment_by_name(name)
        if found is None:
            location = self.artifacts and (self.artifacts / name).as_uri()
            return str(self.client.create_experiment(name, location, _OPENS_AS_TRAINING))
        if found.lifecycle_stage == "deleted":
            self.client.restore_experiment(found.experiment_id)
        return str(found.experiment_id)


def connect(project: Path, must_exist: bool = False) -> Store:
    """Return the project's store, once it has answered."""
    # `dvc exp run --temp` works in a copy, which is thrown away.
    folder = Path(os.environ.get("DVC_ROOT", project)).resolve() / "mlruns"
    if uri := os.environ.get("MLFLOW_TRACKING_URI"):
        return _open(uri, folder / "artifacts" if uri.startswith("sqlite:") else None)
    database = folder / _DATABASE
    if must_exist and not database.exists():
        raise TrackingError(
            f"{database} does not exist. Go to the folder of a project that has been trained, "
            "or set MLFLOW_TRACKING_URI."
        )
    folder.mkdir(exist_ok=True)
    with FileLock(folder / "lock"):
        _discard_if_unfinished(database)
        store = _open(f"sqlite:///{database.as_posix()}", folder / "artifacts")
        _follow_move(database)
    return store


def _discard_if_unfinished(database: Path) -> None:
    """MLflow can't complete a database whose making was interrupted.

    Its last step there is to add a default experiment, so one without any holds nothing.
    """
    if not database.exists():
        return
    try:
        with closing(sqlite3.connect(database, timeout=_BUSY_SECONDS)) as connection:
            has_table = connection.execute("PRAGMA table_info(experiments)").fetchall()
            if has_table and connection.execute("SELECT 1 FROM experiments").fetchall():
                return
    except sqlite3.DatabaseError as error:
        raise TrackingError(
            f"Cannot read {database}: {error}. Restore it, or move it away to start a new one."
        ) from error
    database.unlink()


def _open(uri: str, artifacts: Path | None) -> Store:
    try:
        client = mlflow.MlflowClient(uri, uri)
        client.search_experiments(max_results=1)
    except (MlflowException, SQLAlchemyError, OSError) as error:
        cause = "it does not answer" if "Max retries" in str(error) else str(error)
        raise TrackingError(
            f"Cannot use MLflow at {without_password(uri)}: {without_password(cause)[:200]}. "
            "Start the server, or unset MLFLOW_TRACKING_URI to track in mlruns/."
        ) from None  # the cause quotes the whole address
    return Store(client, uri, artifacts)


def _follow_move(database: Path) -> None:
    """MLflow records absolute paths; point them at where the project is now."""
    record, now = database.with_name("location"), database.parent.as_uri() + "/"
    before = record.read_text(encoding="utf-8") if record.exists() else None
    if before == now:
        return
    if before:
        with closing(sqlite3.connect(database)) as connection, connection:
            for table, column in _PATH_COLUMNS:
                update = f"UPDATE {table} SET {column} = replace({column}, ?, ?)"
                connection.execute(update, (before, now))
    write_text(record, now)
