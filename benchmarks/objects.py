"""Time `segment` on a 2,000² px image of nuclei, with the model loaded: MODEL."""

import sys
import time
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

import steadyslide

DATA = Path(__file__).resolve().parents[2] / "shared/data/nuclei/images"
REPEATS = 3


def main(model):
    if not DATA.exists():
        sys.exit(f"Skipped: {DATA} is absent.")
    a, b, c, d = (np.asarray(Image.open(path)) for path in sorted(DATA.glob("TCGA*"))[:4])
    with TemporaryDirectory() as scratch:
        image = Path(scratch, "nuclei.tif")
        Image.fromarray(np.vstack([np.hstack([a, b]), np.hstack([c, d])])).save(image)
        print("| Read as | Nuclei | Median time |\n|---|--:|--:|")
        for mpp in (0.25, 0.5):
            seconds = []
            for repeat in range(REPEATS + 1):  # the first one loads the model
                started = time.perf_counter()
                out = Path(scratch, f"{mpp}-{repeat}")
                (outcome,) = steadyslide.segment(image, model=model, out=out, mpp=mpp)
                seconds.append(time.perf_counter() - started)
            print(
                f"| {mpp} µm/px | {outcome.summary['count']:,} | {np.median(seconds[1:]):.2f} s |"
            )


if __name__ == "__main__":
    main(sys.argv[1])
