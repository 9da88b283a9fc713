"""How read-outs change under a simulated scanner and defocus, and what H&E slides give.

Run from the project's root, with the real data in ../shared:
python -m benchmarks.readouts_robustness
"""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from PIL import Image

from steadyslide.data.demo.cohort import write_demo
from steadyslide.data.demo.ndpi import write_ndpi
from steadyslide.evaluation.stress import SIMULATIONS
from steadyslide.io.manifests.manifest import read_manifest
from steadyslide.io.results.folders import read_summary
from steadyslide.io.results.table import flatten
from steadyslide.io.slides.slide import open_slide
from steadyslide.readouts.result import MeasureSettings
from steadyslide.settings.labels import LabelSettings
from steadyslide.settings.readouts import StainSettings
from tests.readouts.phantoms import measure
from tests.readouts.real_cells import f_score, halves, score

SHIFTS = {
    "mild defocus": SIMULATIONS["test"]["defocus"][0],
    "mild scanner": SIMULATIONS["test"]["scanner"][0],
    "moderate scanner": SIMULATIONS["test"]["scanner"][1],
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


def real_cells(folder):
    _, entries = halves(Path("../shared"))
    print("real crops | detections | F")
    for name, shift in {"clean": lambda pixels, *_: pixels, **SHIFTS}.items():
        (own := folder / name).mkdir()
        crops = [replace(entry, slide=own / f"{entry.slide.stem}.png") for entry in entries]
        for entry, crop in zip(entries, crops, strict=True):
            pixels = shift(np.asarray(Image.open(entry.slide)), None, entry.mpp)
            Image.fromarray(pixels).save(crop.slide)
        rows = score(crops, own)
        count = sum(
            sum(read_summary(own / "out" / one.slide.stem)["cells"].values()) for one in crops
        )
        print(f"{name} | {count} | {f_score(rows):.3f}")


def without_dab(folder):
    labels = LabelSettings(target=[2], other=[1], unlabelled=[0])
    usual = MeasureSettings(labels=labels)
    forced = MeasureSettings(labels=labels, stains=StainSettings(max_eosin_share=1))
    entries = read_manifest(Path("../shared/data/epithelium/manifest.csv"))
    for domain in "nki", "vgh", "lung":
        own = [entry for entry in entries if entry.domain == domain]
        for name, settings in ("defaults", usual), ("refusal off", forced):
            outcomes = [measure(one, settings=settings, out=folder / one.slide.stem) for one in own]
            refused = sum("H&E" in (one.error or "") for one in outcomes)
            shares = [one.summary["dab_share"] or 0 for one in outcomes if one.summary]
            print(
                f"{domain}, {name}: {refused} of {len(own)} refused; {len(shares)} measured, "
                f"{sum(share >= 0.01 for share in shares)} of them at 1% or more, "
                f"at most {max(shares, default=0):.2%}"
            )


if __name__ == "__main__":
    for part in shifts, real_cells, without_dab:
        with TemporaryDirectory() as name:
            part(Path(name))
