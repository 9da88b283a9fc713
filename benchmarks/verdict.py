"""From an edit to the gate's new verdict: python -m benchmarks.verdict PROJECT

PROJECT is a demo project after `dvc repro`. A column is added to its manifest.
"""

import csv
import resource
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

from steadyslide.core.files import write_csv


def timed(project, *command):
    def cpu():
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    before = time.perf_counter(), cpu()
    done = subprocess.run(command, cwd=project, capture_output=True, text=True, check=True)
    ran = [line.split("'")[1] for line in done.stdout.splitlines() if line.startswith("Running")]
    return time.perf_counter() - before[0], cpu() - before[1], ran


def main(project):
    manifest, results = project / "data/manifest.csv", {"dvc repro": [], "steadyslide gate": []}
    for _ in range(3):
        rows = list(csv.DictReader(manifest.read_text("utf-8-sig").splitlines()))
        rows = [row | {"note": time.time()} for row in rows]
        write_csv(manifest, [rows[0], *(row.values() for row in rows)])
        for command, runs in results.items():
            runs.append(timed(project, *command.split()))
    for command, runs in results.items():
        wall, cpu, ran = zip(*runs, strict=True)
        print(f"{command}: {median(wall):.1f} s, {median(cpu):.1f} s of CPU", *ran[-1])


if __name__ == "__main__":
    main(Path(sys.argv[1]))
