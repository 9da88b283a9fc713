"""Stained height and length against known truth, on synthetic epithelium of many shapes.

Run from the project's root: python -m benchmarks.readouts_height
"""

import json
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import shapely

from steadyslide.data.demo.cohort import write_demo
from steadyslide.io.manifests.manifest import read_manifest
from tests.readouts.phantoms import arc, height_errors, measure, strip

CASES = 8


def families(rng):
    middle, phase = rng.uniform(0.25, 0.75), rng.uniform(0, 6)
    turn, thickness = rng.uniform(0, 360), rng.uniform(60, 200)
    common = {"reach": lambda along: middle + 0.15 * np.sin(along / 125 + phase)}
    band = common | {"degrees": turn, "thickness": thickness, "swell": 0.3}
    ring = common | {"turn": turn, "thickness": 0.8 * thickness, "swell": 0.25}
    return {
        "straight": strip(thickness=thickness, **common),
        "rotated, varying thickness": strip(**band),
        "wavy": strip(**band, wave=45),
        "convex arc": arc(**ring, degrees=150),
        "concave arc": arc(**ring, degrees=150, lumen=True),
        "ring around stroma": arc(**ring),
        "ring around a lumen": arc(**ring, lumen=True),
        "cut by the image's edge": strip(**band, half=600),
        "rete ridges": strip(**band, ridges=0.15 * thickness),
    }


def phantoms(folder):
    rng, results = np.random.default_rng(7), {}
    for _ in range(CASES):
        for name, phantom in families(rng).items():
            outcome = measure(phantom.save(folder))
            *measured, rest = outcome.summary["length_mm_by_third"].values()
            total = sum(measured) + rest
            length = np.nan if "edge" in name else abs(1000 * total / phantom.length_um - 1)
            error = np.abs(height_errors(phantom, outcome)).mean()
            results.setdefault(name, []).append((error, length, rest / total))
    print("shape | mean height error | worst slide | length error | not measurable")
    for name, rows in results.items():
        error, length, rest = np.mean(rows, axis=0)
        length = "unknown" if np.isnan(length) else f"{length:.1%}"
        print(f"{name} | {error:.3f} | {np.max(rows, 0)[0]:.3f} | {length} | {rest:.1%}")


def demo(folder):
    write_demo(folder)
    truth, errors = json.loads((folder / "truth.json").read_text()), []
    for entry in read_manifest(folder / "manifest.csv"):
        if stretches := truth[entry.name].get("stretches"):
            table = np.genfromtxt(measure(entry).folder / "heights.csv", delimiter=",", names=True)
            lines = shapely.STRtree([shapely.LineString(one["mid_line"]) for one in stretches])
            nearest = lines.nearest(shapely.points(table["x_px"], table["y_px"]))
            expected = np.array([one["stained_height"] for one in stretches])[nearest]
            errors.append(np.abs(table["stained_height"] - expected).mean())
    print(f"demo cohort, {len(errors)} slides | {np.mean(errors):.3f} | {max(errors):.3f}")


if __name__ == "__main__":
    with TemporaryDirectory() as name:
        phantoms(Path(name))
        demo(Path(name) / "demo")
