import shutil

import pytest
from sqlalchemy import Engine, event

from steadyslide.core.errors import TrackingError
from steadyslide.tracking.store import connect


@pytest.fixture(autouse=True)
def local_store(monkeypatch):
    for name in ("MLFLOW_TRACKING_URI", "DVC_ROOT"):
        monkeypatch.delenv(name, raising=False)


def test_a_database_whose_making_was_interrupted_is_made_anew_and_a_whole_one_is_kept(tmp_path):
    cuts = []

    def copy_as_a_kill_would_leave_it(_connection, _cursor, statement, *_):
        if statement.strip().startswith("DROP TABLE") and not cuts:  # inside a migration
            cuts.append(shutil.copytree(tmp_path / "whole", tmp_path / "cut"))

    (tmp_path / "whole").mkdir()
    event.listen(Engine, "after_cursor_execute", copy_as_a_kill_would_leave_it)
    try:
        kept = connect(tmp_path / "whole").experiment("mine")
    finally:
        event.remove(Engine, "after_cursor_execute", copy_as_a_kill_would_leave_it)
    store = connect(*cuts)
    assert store.client.create_run(store.experiment("new")).info.status == "RUNNING"
    moved = shutil.copytree(tmp_path / "whole", tmp_path / "moved")
    assert connect(moved).client.get_experiment(kept).name == "mine"


def test_a_damaged_database_is_named_and_left_alone(tmp_path):
    (tmp_path / "mlruns").mkdir()
    (database := tmp_path / "mlruns/mlflow.db").write_text("damaged" * 100)
    with pytest.raises(TrackingError, match=r"mlflow\.db: file is not a database"):
        connect(tmp_path)
    assert database.read_text() == "damaged" * 100
