"""Tiny projects, without DVC, whose stages are called in this process."""

import json

import cv2
import numpy as np
from PIL import Image

from steadyslide.io.manifests.draft import write_manifest
from steadyslide.pipeline.project import Project
from tests.models import PINK, PURPLE

COLUMNS = dict.fromkeys(["slide", "label", "patient", "domain", "split"], "") | {"mpp": 1}
LENIENT = {"min_tiles_per_split": 1, "min_tiles_per_slide": 0}


def tissue(seed, width=64, height=64):
    """Return blotches of purple on pink, which no two seeds share."""
    noise = np.random.default_rng(seed).normal(size=(height, width))
    blotches = sum(cv2.GaussianBlur(noise, (0, 0), sigma) * sigma for sigma in (1, 2, 4))
    share = (0.5 + blotches / 2).clip(0, 1)[..., None]
    return Image.fromarray((share * PURPLE + (1 - share) * PINK).astype(np.uint8))


def write_images(root, count, side=64):
    """Return a row for each, of two labels in turn."""
    (root / "data").mkdir(parents=True, exist_ok=True)
    for number in range(count):
        tissue(number, side, side).save(root / "data" / f"{number}.png")
    return [{"slide": f"{n}.png", "label": ("other", "epithelium")[n % 2]} for n in range(count)]


def project_of(root, rows, **params):
    write_manifest(root / "data" / "manifest.csv", [COLUMNS | row for row in rows])
    usual = {"name": "tiny", "task": "tiles", "tile": {"size": 32}, "runs": {"plain": {}}}
    (root / "params.yaml").write_text(json.dumps(usual | {"validate": LENIENT} | params))
    return Project(root)
