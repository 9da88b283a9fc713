"""Run from the project's root, on an idle Linux machine with the real data in ../shared."""

import argparse
import os
import sys
import time
import traceback
from dataclasses import dataclass
from pathlib import Path

from benchmarks.speed import comparison, growth, overheads
from benchmarks.speed.limit import THREADS
from benchmarks.speed.pictures import DATA
from benchmarks.speed.projects import emptied

PARTS = {
    part.__name__: part
    for part in (
        *(overheads.startup, comparison.tiling, comparison.pixels, comparison.classifier),
        *(growth.tenfold, growth.flat, overheads.training, overheads.pipeline, growth.million),
    )
}


@dataclass(frozen=True)
class Bench:
    work: Path
    model: Path
    tiny: bool

    def size(self, name):
        return "tiny" if self.tiny else name


def main():
    parser = argparse.ArgumentParser("python -m benchmarks.speed", description=__doc__)
    parser.add_argument("work", type=Path, help="keeps slides, environments and results.md")
    parser.add_argument("model", type=Path, help="a pixel model's bundle")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument("--tiny", action="store_true", help="check the harness on small slides")
    given = parser.parse_args()
    if not DATA.exists():
        sys.exit(f"Skipped: the slides are made from {DATA}, which is absent.")
    os.sched_setaffinity(0, sorted(os.sched_getaffinity(0))[:THREADS])
    bench = Bench(given.work.resolve(), given.model.resolve(), given.tiny)
    comparison.warm_up(bench)
    failed = []
    for name in given.parts:
        started = time.monotonic()
        emptied(bench.work / "runs").mkdir()
        try:
            PARTS[name](bench)
        except Exception:  # the other parts' figures are still wanted
            traceback.print_exc()
            failed.append(name)
        print(f"({name} took {time.monotonic() - started:.0f} s)", file=sys.stderr)
    sys.exit(f"Failed: {', '.join(failed)}" if failed else 0)


main()
