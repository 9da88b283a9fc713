"""Is the simulated scanner as hard as a real one?

    python -m benchmarks.simulated BUNDLE...

On the four MITOS fields, the Dice of a model's mask of the Hamamatsu scan against its mask of
the Aperio scan, and against those of the Hamamatsu scan's simulated copies.
"""

import sys
from pathlib import Path

import numpy as np

from benchmarks.rescans import cohort
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.evaluation.agreement import agreement
from steadyslide.evaluation.checking import gather_evidence
from steadyslide.evaluation.stress import SIMULATIONS
from steadyslide.io.slides.slide import open_slide
from steadyslide.models.bundle import load_bundle
from steadyslide.tasks.prediction import Predictor
from tests.readouts.real_cells import tone_alone

SCANNERS = dict(zip(("mild", "moderate", "severe"), SIMULATIONS["test"]["scanner"], strict=True))
SCANNERS["moderate, tone alone"] = tone_alone(SCANNERS["moderate"])


def field(entry, bundle):
    with open_slide(entry.slide, entry.mpp) as slide:
        grid = slide.grid(bundle.card.mpp)
        pixels = Predictor(slide, find_tissue(slide), bundle, grid).read(grid.box)
    step = bundle.card.window.align
    return pixels[: len(pixels) // step * step, : pixels.shape[1] // step * step]


def main(paths):
    mitos = [entry for entry in cohort("rescans") if entry.domain.startswith("mitos")]
    for path in paths:
        bundle = load_bundle(Path(path))
        (evidence,) = gather_evidence(mitos, [bundle])
        real = agreement([one.overlap for one in evidence.slides if one.overlap])
        print(f"{path}\n  real: {real.dice:.3f}")
        fields = [field(one, bundle) for one in mitos if one.domain.endswith("hamamatsu")]
        clean = bundle.logits(np.stack(fields)) >= bundle.card.threshold_logit
        for name, scanner in SCANNERS.items():
            copies = np.stack([scanner(one, None, bundle.card.mpp) for one in fields])
            found = bundle.logits(copies) >= bundle.card.threshold_logit
            print(f"  {name}: {2 * (found & clean).sum() / (found.sum() + clean.sum()):.3f}")


if __name__ == "__main__":
    main(sys.argv[1:])
