"""Score detections on the real CD3/CD8 crops, whose masks merge touching cells."""

import json
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from steadyslide.io.manifests.manifest import read_manifest
from steadyslide.readouts.measure import measure_slides


def halves(shared):
    """Return the crops that the defaults were chosen on, and those of the other patients."""
    entries = read_manifest(shared / "data/t_cells/manifest.csv")
    tuning = sorted({entry.patient for entry in entries})[::2]
    return [[one for one in entries if (one.patient in tuning) == side] for side in (True, False)]


def points(outcome):
    features = json.loads((outcome.folder / "measurements.geojson").read_text())["features"]
    shapes = [feature["geometry"] for feature in features]
    return np.array([one["coordinates"] for one in shapes if one["type"] == "Point"]).reshape(-1, 2)


def score(entries, folder, **options):
    """Return rows of found blobs, detections outside any blob, and missed blobs."""
    Image.new("L", (512, 512)).save(no_epithelium := folder / "no_epithelium.png")
    crops = [replace(entry, annotation=no_epithelium) for entry in entries]
    outcomes = measure_slides(crops, marker="cd3", epithelium=None, out=folder / "out", **options)
    rows = []
    for entry, outcome in zip(entries, outcomes, strict=True):
        mask = np.asarray(Image.open(entry.annotation).convert("L")) > 127
        blobs = cv2.connectedComponents(mask.view(np.uint8))[1]
        x, y = points(outcome).astype(int).clip(0, 511).T
        found = len(set(blobs[y, x]) - {0})
        rows.append((found, np.count_nonzero(blobs[y, x] == 0), blobs.max() - found))
    return np.array(rows)


def f_score(rows):
    found, false, missed = rows.sum(axis=0)
    return 2 * found / (2 * found + false + missed)
