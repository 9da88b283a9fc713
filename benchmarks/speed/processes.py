"""Time and peak memory of whole processes, and the table rows that report them."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).parents[2]
BIN = Path(sys.executable).parent

# A child's peak memory starts at its parent's, so the parent must be a tiny process.
_LAUNCHER = """
import os, sys, time
started = time.perf_counter()
child = os.posix_spawnp(sys.argv[1], sys.argv[1:], os.environ)
_, status, usage = os.wait4(child, 0)
cpu = usage.ru_utime + usage.ru_stime
print(f"\\n[{time.perf_counter() - started}, {cpu}, {usage.ru_maxrss / 2**20}]")
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    cpu_seconds: float
    gib: float  # of the largest process
    output: str


def run(*command, cwd=ROOT):
    """Run with bytecode cached, as after an install, and with no limit on threads."""
    unset = "PYTHONDONTWRITEBYTECODE", "OMP_NUM_THREADS"
    environment = {name: value for name, value in os.environ.items() if name not in unset}
    environment["PATH"] = f"{BIN}{os.pathsep}{os.environ['PATH']}"
    arguments = [sys.executable, "-S", "-c", _LAUNCHER, *map(str, command)]
    done = subprocess.run(arguments, cwd=cwd, env=environment, capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(f"{' '.join(arguments[4:])} failed:\n{done.stdout}{done.stderr}")
    output, _, figures = done.stdout.rstrip().rpartition("\n")
    return Cost(*json.loads(figures), output)


def start_table(work, title, *columns):
    _report(work, f"\n### {title}\n")
    add_row(work, *columns)
    _report(work, "|---" + "|--:" * (len(columns) - 1) + "|")


def add_row(work, *cells):
    _report(work, f"| {' | '.join(map(str, cells))} |")


def _report(work, line):
    print(line, flush=True)
    with (work / "results.md").open("a", encoding="utf-8") as file:
        print(line, file=file)
