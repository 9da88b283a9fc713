"""Is `segment` as fast in one version as in another?

    python -m benchmarks.same_speed WORK MODEL PROGRAM...

Each PROGRAM is one version's `steadyslide`. They take turns on the dense slide, five times.
"""

import resource
import shutil
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

from benchmarks.speed.slides import slide


def seconds(*command):
    def now():
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return np.array([time.perf_counter(), used.ru_utime + used.ru_stime])

    start = now()
    subprocess.run(command, check=True, capture_output=True)
    return now() - start


def main(work, model, *programs):
    path, out = slide(Path(work), "base", "dense"), Path(work, "segmented")
    times = {program: [] for program in programs}
    for program in programs * 5:
        times[program].append(seconds(program, "segment", path, "--model", model, "--out", out))
        shutil.rmtree(out)
    for program, own in times.items():
        print("{}: {:.2f} s, {:.2f} s of CPU".format(program, *np.median(own, 0)))


if __name__ == "__main__":
    main(*sys.argv[1:])
