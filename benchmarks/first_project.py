"""What `init` drafts with no recipe, for folders laid out as labs do, from real images.

python -m benchmarks.first_project FOLDER [init|short|whole] [CASE]...

`short` runs the pipeline with few steps; `whole` edits nothing.
"""

import json
import shutil
import subprocess
import sys
import time
from functools import partial
from pathlib import Path

import cv2
import numpy as np
import shapely
import tifffile
from PIL import Image
from ruamel.yaml import YAML

from steadyslide.core.files import write_yaml
from steadyslide.io.manifests.manifest import read_manifest

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
DAB_RADIUS = 20


def rows(name, count, start=""):
    found = [e for e in read_manifest(DATA / name / "manifest.csv") if start in e.slide.name]
    return [found[n] for n in np.random.default_rng(0).permutation(len(found))[:count]]


def as_slide(entry, folder):
    """A tiled TIFF that states its pixel size."""
    size = {"resolution": (1e4 / entry.mpp,) * 2, "resolutionunit": "CENTIMETER"}
    pixels = np.asarray(Image.open(entry.slide).convert("RGB"))
    tifffile.imwrite(folder / f"{entry.slide.stem}.tif", pixels, tile=(256, 256), **size)


def outlines(mask):
    contours, tree = cv2.findContours(np.uint8(mask), cv2.RETR_CCOMP, cv2.CHAIN_APPROX_SIMPLE)
    rings = {n: one[:, 0] + 0.5 for n, one in enumerate(contours) if cv2.contourArea(one) > 20}
    for n in (n for n in rings if tree[0, n, 3] < 0):
        yield shapely.Polygon(rings[n], [rings[m] for m in rings if tree[0, m, 3] == n])


def dabs(mask):
    inside = np.argwhere(cv2.distanceTransform(np.pad(np.uint8(mask), 1), cv2.DIST_L2, 5) > 21)
    for y, x in np.random.default_rng(0).permutation(inside)[:5]:
        yield shapely.Point(x - 1, y - 1).buffer(DAB_RADIUS)


def qupath(folder, count, classes, draw=outlines, source=("epithelium", "nki"), stated=True):
    """`Immune cells` is no label of the set's: it stands for the darkest patches of stroma."""
    for entry in rows(source[0], count, source[1]):
        values = np.asarray(Image.open(entry.annotation))
        grey = cv2.GaussianBlur(np.asarray(Image.open(entry.slide).convert("L")), (0, 0), 20)
        dark = (values == 1) & (grey < np.percentile(grey[values == 1].tolist() or [0], 25))
        masks = {"Tumor": values == 2, "Stroma": (values == 1) & ~dark, "Immune cells": dark}
        features = [
            {
                "type": "Feature",
                "geometry": shapely.geometry.mapping(shape),
                "properties": {"objectType": "annotation", "classification": {"name": name}},
            }
            for name in classes
            for shape in draw(masks.get(name, values > 0))
        ]
        collection = {"type": "FeatureCollection", "features": features}
        (folder / f"{entry.slide.stem}.geojson").write_text(json.dumps(collection))
        as_slide(entry, folder) if stated else shutil.copy(entry.slide, folder)


def beside(folder, name, count, start=""):
    """The set's own annotations, under the slides' names."""
    for entry in rows(name, count, start):
        as_slide(entry, folder)
        ending = "_mask.png" if entry.annotation.suffix == ".png" else ".geojson"
        shutil.copyfile(entry.annotation, folder / f"{entry.slide.stem}{ending}")


def by_class(folder, name, count):
    for entry in rows(name, count):
        (folder / entry.label).mkdir(exist_ok=True)
        shutil.copyfile(entry.slide, folder / entry.label / entry.slide.name)


THREE = "Tumor", "Stroma", "Immune cells"
CASES = {
    "three": partial(qupath, count=12, classes=THREE),
    "three-few": partial(qupath, count=3, classes=THREE),
    "three-many": partial(qupath, count=106, classes=THREE),
    "three-plain": partial(qupath, count=8, classes=THREE, stated=False),
    "strokes": partial(qupath, count=8, classes=THREE, draw=dabs),
    "one-class": partial(qupath, count=8, classes=["Tumor"]),
    "cell-outlines": partial(qupath, count=8, classes=["Nucleus"], source=("nuclei", "")),
    "points": partial(beside, name="lymphocytes", count=12),
    "mitoses": partial(beside, name="mitoses", count=10),
    "masks": partial(beside, name="epithelium", count=12),
    "nuclei": partial(beside, name="nuclei", count=10),
    "glands": partial(beside, name="tubules", count=12),
    "t-cells": partial(beside, name="t_cells", count=26),
    "folders": partial(by_class, name="lymphoma", count=24),
    "patches": partial(by_class, name="idc", count=200),
}


def try_case(root, case, mode):
    data, project = root / f"{case}-data", root / case
    if not data.exists():
        data.mkdir(parents=True)
        CASES[case](data)
    print(f"\n== {case}", flush=True)
    started = time.monotonic()
    subprocess.run(["steadyslide", "init", project, "--data", data], check=True)
    if mode == "init":
        return
    if mode == "short":
        params = YAML().load(project / "params.yaml")
        params["train"]["steps_per_epoch"] = 10
        params["runs"] = {"stability": params["runs"]["stability"]}
        params["evaluate"] |= {"stress": ["scanner"], "severities": [2]}
        write_yaml(project / "params.yaml", params)
    subprocess.run(["dvc", "repro", "--quiet"], cwd=project, check=True)
    subprocess.run(["steadyslide", "results"], cwd=project, check=True)
    print(f"{time.monotonic() - started:.0f} s from init to the report", flush=True)


if __name__ == "__main__":
    for name in sys.argv[3:] or CASES:
        try:
            try_case(Path(sys.argv[1]), name, sys.argv[2])
        except subprocess.CalledProcessError as error:
            print(f"FAILED: {error}", flush=True)
