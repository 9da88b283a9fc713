"""Score detections on the real CD3/CD8 crops, whose masks merge touching cells."""

import json
from dataclasses import replace

import cv2
import numpy as np
from PIL import Image

from steadyslide.io.manifests.manifest import read_manifest
from steadyslide.readouts.measure import measure_slides


def crops(shared):
    return read_manifest(shared / "data/t_cells/manifest.csv")


def tone_alone(scanner):
    return replace(scanner, hue_degrees=0, sharpening=0)


def rescanned(entries, simulation, folder):
    """Alter colour, compression or focus. The scale stays true, so that the masks fit."""
    folder.mkdir()
    altered = [replace(entry, slide=folder / f"{entry.slide.stem}.png") for entry in entries]
    for entry, crop in zip(entries, altered, strict=True):
        pixels = simulation(np.asarray(Image.open(entry.slide).convert("RGB")), None, entry.mpp)
        Image.fromarray(pixels).save(crop.slide, compress_level=0)
    return altered


def blobs(entry):
    mask = np.asarray(Image.open(entry.annotation).convert("L")) > 127
    return cv2.connectedComponents(mask.view(np.uint8))[1]


def matches(hits, count):
    """Return found blobs, detections outside any blob, missed blobs, and all detections."""
    found = len(set(hits) - {0})
    return found, np.count_nonzero(hits == 0), count - found, len(hits)


def points(outcome):
    features = json.loads((outcome.folder / "measurements.geojson").read_text())["features"]
    shapes = [feature["geometry"] for feature in features]
    return np.array([one["coordinates"] for one in shapes if one["type"] == "Point"]).reshape(-1, 2)


def score(entries, folder, **options):
    """Return a row of `matches` for each crop."""
    Image.new("L", (512, 512)).save(no_epithelium := folder / "no_epithelium.png")
    bare = [replace(entry, annotation=no_epithelium) for entry in entries]
    outcomes = measure_slides(bare, marker="cd3", epithelium=None, out=folder / "out", **options)
    rows = []
    for entry, outcome in zip(entries, outcomes, strict=True):
        truth, (x, y) = blobs(entry), points(outcome).astype(int).T
        rows.append(matches(truth[y, x], truth.max()))
    return np.array(rows)


def f_score(rows):
    found, false, missed, _ = rows.sum(axis=0)
    return 2 * found / (2 * found + false + missed)
