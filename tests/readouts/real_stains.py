"""Every real colour image, measured for p16 with all of its tissue taken as epithelium."""

from dataclasses import replace

import numpy as np

from steadyslide.data.labels.base import TARGET
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.io.manifests.manifest import read_manifest
from steadyslide.io.slides.slide import open_slide
from steadyslide.readouts.blocks import map_slide
from steadyslide.readouts.estimation import estimate_stains
from steadyslide.readouts.result import MeasureSettings

GUESSED_MPP = {"lymphoma": 1, "epidermis": 0.2, "sections": 3.5}
SETTINGS = MeasureSettings()


def images(shared, name):
    entries = read_manifest(shared / "data" / name / "manifest.csv")
    return [replace(entry, mpp=entry.mpp or GUESSED_MPP[name]) for entry in entries]


def is_ihc(entry):
    folder = entry.slide.parents[1].name
    return folder in ("t_cells", "epidermis", "sections") and not entry.slide.stem.endswith("_he")


def pink_and_share(path, mpp):
    """Return the median field's pink angle, and the DAB share as it would be if not refused."""
    with open_slide(path, mpp) as slide:
        tissue = find_tissue(slide)
        estimate = estimate_stains(slide, tissue, SETTINGS.stains)

        def everywhere(_, box):
            return np.full((box.height, box.width), TARGET, np.uint8)

        found = map_slide(slide, tissue, everywhere, SETTINGS.p16, estimate.profile)
    pink = np.quantile(estimate.pink_degrees, 1 - SETTINGS.stains.max_eosin_share, method="lower")
    return pink, found.positives.sum() / max(found.areas.sum(), 1)
