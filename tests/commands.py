"""Running commands as a user does, in the environment that the tests run in."""

import os
import socket
import subprocess
import sys
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil
import pytest

ROOT = Path(__file__).resolve().parents[1]
IS_WINDOWS = sys.platform == "win32"
posix_only = pytest.mark.skipif(IS_WINDOWS, reason="it stages its case in a way that Windows lacks")
_NOT_INHERITED = ("MLFLOW_TRACKING", "DVC_", "GIT_", "GX_", "ORT_", "AWS_", "STEADYSLIDE_")


def environment(**changes):
    kept = {k: v for k, v in os.environ.items() if not k.startswith(_NOT_INHERITED)}
    kept.pop("MLFLOW_DISABLE_TELEMETRY", None)  # the product has to set it itself
    identity = {
        f"GIT_{who}_{what}": "test" for who in ("AUTHOR", "COMMITTER") for what in ("NAME", "EMAIL")
    }
    return (
        kept
        | identity
        | {
            "PATH": os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]]),
            "PYTHONPATH": str(ROOT / "tests" / "loopback_only"),
            **{name: str(value) for name, value in changes.items()},
        }
    )


def run(*command, cwd=None, status=0, env=None, **options):
    """Return all that the command printed, after checking its exit status."""
    if IS_WINDOWS and command[0] == "bash":
        pytest.skip("needs a POSIX shell")
    done = subprocess.run(
        list(map(str, command)),
        cwd=cwd,
        env=environment(**env or {}),
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        timeout=900,
        **options,
    )
    assert done.returncode == status, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    assert "BLOCKED" not in done.stdout, done.stdout
    return done.stdout


def steadyslide(*arguments, **options):
    return run("steadyslide", *arguments, **options)


@contextmanager
def started(*command, cwd=None, env=None, **options):
    process = subprocess.Popen(
        list(map(str, command)),
        cwd=cwd,
        env=environment(**env or {}),
        **{"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL} | options,
    )
    try:
        yield process
    finally:
        kill(process)


def kill(process):
    if process.poll() is None:
        for one in [*psutil.Process(process.pid).children(recursive=True), process]:
            with suppress(psutil.NoSuchProcess):
                one.kill()
        process.wait()


def wait_until(condition, seconds=240):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listens(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0
