"""Cell counts against synthetic truth; on real CD3/CD8 crops, detection F and the change in count
under simulated scanners, with the detector's thresholds cross-validated by patient.

Run from the project's root, with the real data in ../shared:
python -m benchmarks.readouts_cells [CELL_MODEL]
"""

import json
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit
from scipy.stats import qmc

from steadyslide.data.demo.cohort import write_demo
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.evaluation.stress import SIMULATIONS, Scanner
from steadyslide.io.manifests.manifest import read_manifest
from steadyslide.io.slides.slide import open_slide
from steadyslide.models.bundle import load_bundle
from steadyslide.readouts.cells.detection import MINIMA, Ratios, find_candidates
from steadyslide.readouts.estimation import require_ihc
from steadyslide.readouts.result import MeasureSettings
from steadyslide.readouts.stains import unmix
from tests.readouts.phantoms import dark_discs, lymphocytes, measure, strip
from tests.readouts.real_cells import blobs, crops, f_score, matches, rescanned, score, tone_alone

SETTINGS = MeasureSettings()
MILD, MODERATE, SEVERE = SIMULATIONS["test"]["scanner"]
CLEAN = {"clean": lambda pixels, *_: pixels}
TESTED = CLEAN | {
    "mild tone": tone_alone(MILD),
    "moderate tone": tone_alone(MODERATE),
    "severe tone": tone_alone(SEVERE),
    "mild scanner": MILD,
    "moderate scanner": MODERATE,
    "mild defocus": SIMULATIONS["test"]["defocus"][0],
}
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
    for radius in 4.5, 5.5:
        phantom, image = dark_discs(radius)
        found = sum(measure(phantom.save(folder, image), "cd3").summary["cells"].values())
        report(f"separate discs of radius {radius}", [found], [120])


def fitting_scanners():
    """Return the scanners that thresholds are fitted under; none of them is tested."""
    scanners = [*CLEAN.values(), *map(tone_alone, SIMULATIONS["val"]["scanner"][:2])]
    for gain, warmth, green, saturation in qmc.LatinHypercube(4, seed=1).random(17):
        tint = 0.3 * (warmth - 0.4)
        gamma = 0.55 * 2**gain * np.array([1 - tint, 0.95 + 0.1 * green, 1 + tint])
        scanners.append(Scanner(tuple(gamma), 0.55 + 0.5 * saturation, 60, 1))
    return scanners


def candidates(entries, simulations, folder):
    """Return rows of simulation, crop and the blob that is hit, and rows of ratios."""
    folder.mkdir()
    places, ratios = [], []
    for number, simulation in enumerate(simulations):
        for crop, entry in enumerate(rescanned(entries, simulation, folder / str(number))):
            with open_slide(entry.slide, entry.mpp) as slide:
                profile = require_ihc(slide, find_tissue(slide), SETTINGS.stains)
                stains = unmix(slide.read(grid := slide.grid(1), grid.box), profile)
            x, y = grid.centres(grid.box)
            on_slide = np.outer(y < slide.height, x < slide.width)
            cells = SETTINGS.cells
            centres, own = find_candidates(stains, on_slide, cells.min_dab, cells.min_contrast)
            rows, columns = np.nonzero(centres)
            hits = blobs(entry)[y[rows].astype(int), x[columns].astype(int)]
            places += [(number, crop, hit) for hit in hits]
            ratios.append(own)
    return np.array(places), np.concatenate(ratios)


def fit(places, ratios, blob_count):
    """Return the minima with the best smoothed F, less the squared change in count."""
    simulation, inside = places[:, 0], places[:, 2] > 0
    hit, blob = np.unique(places[inside], axis=0, return_inverse=True)
    start = np.quantile(ratios[inside], 0.1, axis=0)
    spread = (np.quantile(ratios[inside], 0.6, axis=0) - start) / 2

    def loss(steps):
        kept = expit(6 * ((ratios - start) / spread - steps)).prod(axis=1).clip(0, 1 - 1e-6)
        found = np.bincount(hit[:, 0], 1 - np.exp(np.bincount(blob, np.log1p(-kept[inside]))))
        false, counts = np.bincount(simulation, kept * ~inside), np.bincount(simulation, kept)
        scores = 2 * found / (found + false + blob_count)
        return 2 * np.mean((counts / counts[0] - 1) ** 2) - 0.4 * scores[0] - 0.6 * scores.mean()

    return start + spread * minimize(loss, np.zeros(len(start)), method="L-BFGS-B").x


def report_real(title, by_simulation, patients):
    rng = np.random.default_rng(0)
    draws = rng.choice(np.unique(patients), (2000, len(set(patients))))
    weights = (draws[:, :, None] == patients).sum(axis=1)
    clean = by_simulation[0][:, 3]
    print(f"{title} | found, false, missed, detections | F | change in count")
    for name, rows in zip(TESTED, by_simulation, strict=True):
        scores = np.percentile([f_score(one[:, None] * rows) for one in weights], [2.5, 97.5])
        changes = np.percentile(weights @ rows[:, 3] / (weights @ clean) - 1, [2.5, 97.5])
        print(
            f"{name} | {rows.sum(axis=0)} | {f_score(rows):.3f} {scores.round(2)} | "
            f"{rows[:, 3].sum() / clean.sum() - 1:+.1%} {(100 * changes).round()}; "
            f"crop by crop {np.abs(rows[:, 3] - clean).sum() / clean.sum():.1%}"
        )


def real(folder):
    entries = crops(Path("../shared"))
    patients = np.array([entry.patient for entry in entries])
    counts = np.array([blobs(entry).max() for entry in entries])
    places, ratios = candidates(entries, fitting_scanners(), folder / "fitting")
    print("Fitted on all:", Ratios(*fit(places, ratios, counts.sum()).round(3).tolist()))
    shipped = places[(ratios >= MINIMA).all(axis=1), 0]
    changes = np.bincount(shipped)[1:] / np.count_nonzero(shipped == 0) - 1
    print("Change in count under the fitting scanners, %:", np.sort(100 * changes).round())
    minima = {}
    for patient in set(patients):
        rest = patients[places[:, 1]] != patient
        minima[patient] = fit(places[rest], ratios[rest], counts[patients != patient].sum())

    places, ratios = candidates(entries, TESTED.values(), folder / "tested")
    kept = places[(ratios >= [minima[one] for one in patients[places[:, 1]]]).all(axis=1)]
    rows = [
        matches(kept[(kept[:, :2] == (number, crop)).all(axis=1), 2], counts[crop])
        for number, crop in np.ndindex(len(TESTED), len(entries))
    ]
    report_real("Each patient left out", np.reshape(rows, (len(TESTED), -1, 4)), patients)

    model = load_bundle(Path(sys.argv[1])) if sys.argv[1:] else None
    rows = [
        score(rescanned(entries, simulation, folder / name), folder / name, cells=model)
        for name, simulation in TESTED.items()
    ]
    report_real("`measure` as shipped", rows, patients)


if __name__ == "__main__":
    for part in synthetic, real:
        with TemporaryDirectory() as name:
            part(Path(name))
