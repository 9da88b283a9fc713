import shutil
import signal
import sys
from pathlib import Path

import pytest
from filelock import FileLock
from hypothesis import settings

import steadyslide  # noqa: F401  (switches usage reports off before any test imports MLflow)

settings.register_profile("quick", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("quick")

# A shell's background job ignores Ctrl-C, and so would the commands that tests interrupt.
signal.signal(signal.SIGINT, signal.default_int_handler)

SHARED = Path(__file__).resolve().parents[2] / "shared"


@pytest.fixture(autouse=True)
def links(monkeypatch):
    if sys.platform == "win32":
        monkeypatch.setattr(Path, "symlink_to", lambda *_, **__: pytest.skip("it makes a link"))


@pytest.fixture(scope="session")
def shared():
    if not SHARED.is_dir():
        pytest.skip("needs the real slides and labels in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def trained(tmp_path_factory, worker_id):
    """A project after `dvc repro`, built once for all workers. Tests that write use `project`."""
    from tests import projects

    base = tmp_path_factory.getbasetemp()
    folder = (base if worker_id == "master" else base.parent) / "trained"
    with FileLock(folder.with_suffix(".lock")):
        if not folder.exists():
            projects.build(folder)
    return folder


@pytest.fixture
def project(trained, tmp_path):
    """That project in another place, which also shows that moving one does no harm."""
    return shutil.copytree(trained, tmp_path / "moved project")


@pytest.fixture
def saved(tmp_path):
    """Write text or bytes to a file whose name says nothing of its format."""

    def save(content, name="annotation"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return path

    return save
