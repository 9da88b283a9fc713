"""Cell counts against synthetic truth, and detection F on real CD3/CD8 crops.

Run from the project's root, with the real data in ../shared:
python -m benchmarks.readouts_cells [CELL_MODEL]
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from steadyslide.data.demo.cohort import write_demo
from steadyslide.io.manifests.manifest import read_manifest
from steadyslide.models.bundle import load_bundle
from tests.readouts.phantoms import lymphocytes, measure, strip
from tests.readouts.real_cells import f_score, halves, score

KINDS = {"solid cells": None, "rings, dark nucleus": 0.6, "rings, pale nucleus": 0.25}


def report(name, found, true):
    errors = np.array(found) / true - 1
    print(f"{name} | {sum(true)} cells | mean {np.abs(errors).mean():.1%} |", errors.round(3))


def synthetic(folder):
    write_demo(folder / "demo", seed=1)
    truth = json.loads((folder / "demo/truth.json").read_text())
    entries = [one for one in read_manifest(folder / "demo/manifest.csv") if "cd" in one.domain]
    found = [sum(measure(entry, "cd3").summary["cells"].values()) for entry in entries]
    report("demo cohort", found, [len(truth[entry.name]["stained_cells"]) for entry in entries])
    for name, nucleus in KINDS.items():
        found, true = [], []
        for seed in range(10, 16):
            phantom = strip(degrees=37 * seed)
            image, cells = lymphocytes(phantom, seed, nucleus)
            found.append(sum(measure(phantom.save(folder, image), "cd3").summary["cells"].values()))
            true.append(len(cells))
        report(name, found, true)


def real(folder):
    rng = np.random.default_rng(0)
    model = load_bundle(Path(sys.argv[1])) if sys.argv[1:] else None
    for name, entries in zip(("tuning", "other"), halves(Path("../shared")), strict=True):
        rows = score(entries, folder, cells=model)
        patients = np.array([entry.patient for entry in entries])
        totals = np.array([rows[patients == one].sum(axis=0) for one in np.unique(patients)])
        low, high = np.percentile(
            [f_score(rng.choice(totals, len(totals))) for _ in range(2000)], [2.5, 97.5]
        )
        print(
            f"{name}: {len(totals)} patients, {len(rows)} crops | found, false, missed "
            f"{rows.sum(axis=0)} | F {f_score(rows):.3f} ({low:.2f} to {high:.2f})"
        )


if __name__ == "__main__":
    for part in synthetic, real:
        with TemporaryDirectory() as name:
            part(Path(name))
