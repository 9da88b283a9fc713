"""How the read-outs of synthetic slides change under a simulated scanner and defocus.

Run from the project's root: python -m benchmarks.readouts_robustness
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from steadyslide.data.demo.cohort import write_demo
from steadyslide.data.demo.ndpi import write_ndpi
from steadyslide.evaluation.stress import SIMULATIONS
from steadyslide.io.manifests.manifest import read_manifest
from steadyslide.io.results.table import flatten
from steadyslide.io.slides.slide import open_slide
from tests.readouts.phantoms import measure
from tests.readouts.real_cells import tone_alone

SHIFTS = {
    "mild defocus": SIMULATIONS["test"]["defocus"][0],
    "mild tone": tone_alone(SIMULATIONS["test"]["scanner"][0]),
    "moderate tone": tone_alone(SIMULATIONS["test"]["scanner"][1]),
}
READOUTS = "dab_share", "mean_stained_height", "length_mm_by_third", "cells", "cells_per_mm2"


def figures(entry):
    summary = measure(entry, "cd3" if "cd" in entry.domain else "p16").summary
    return dict(flatten({key: summary[key] for key in READOUTS if key in summary}))


def shifts(folder):
    """Alter colour, compression and focus. The scale stays true, so that the outlines fit."""
    write_demo(folder, seed=1)
    changes = {}
    for entry in read_manifest(folder / "manifest.csv"):
        if entry.domain in ("synthetic-defocus", "synthetic-scanner"):
            continue
        with open_slide(entry.slide) as slide:
            grid, offset = slide.grid(0.5), slide.centre_offset_nm
            pixels = slide.read(grid, grid.box)
        clean = figures(entry)
        for name, shift in SHIFTS.items():
            write_ndpi(folder / "shifted.ndpi", shift(pixels, grid.box, 0.5), 0.5, offset)
            shifted = figures(replace(entry, slide=folder / "shifted.ndpi"))
            for key, value in clean.items():
                changes.setdefault(key, {}).setdefault(name, []).append((value, shifted[key]))
    print("read-out | summed change over summed value, and the worst slide:", *SHIFTS, sep=" | ")
    for key, by_shift in changes.items():
        cells = []
        for pairs in by_shift.values():
            before, after = np.array(pairs).T
            change, present = np.abs(after - before), before > 0.05
            if present.any():
                worst = (change[present] / before[present]).max()
                cells.append(f"{change.sum() / before.sum():.1%} ({worst:.1%})")
        print(key, *cells or [f"at most {np.max(list(by_shift.values()))}"], sep=" | ")


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        shifts(Path(name))
