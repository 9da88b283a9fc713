"""`teach` from a few dabs, beside a random forest on the same dabs.

    python -m benchmarks.teach ../shared/data nki          # what settings are tuned on
    python -m benchmarks.teach ../shared/data vgh lung --rescans

A dab is a disc of 20 px radius, wholly inside its class. A draw takes ten of each class on each of
a few images. F1 pools the labelled pixels of the set's other images.
"""

import argparse
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import cv2
import numpy as np
import shapely
from PIL import Image
from skimage.feature import multiscale_basic_features
from sklearn.ensemble import RandomForestClassifier

from steadyslide.core.jobs import in_threads
from steadyslide.core.logits import logit
from steadyslide.data.tissue.mask import find_tissue
from steadyslide.evaluation.agreement import agreement_by
from steadyslide.evaluation.checking import gather_evidence
from steadyslide.io.annotations.shapes import Shape
from steadyslide.io.manifests.manifest import read_manifest
from steadyslide.io.slides.slide import open_slide
from steadyslide.models.base import Model
from steadyslide.models.card import ModelCard, Window
from steadyslide.models.encoders.loading import DEFAULT, load_encoder
from steadyslide.tasks.prediction import Predictor
from steadyslide.teaching.learner import Learner

IMAGES = {"nki": 3, "vgh": 3, "lung": 5}
CLASSES = {1: "stroma", 2: "epithelium"}
RADIUS, DABS, DRAWS = 20, 10, 5
REFERENCES = ["mitos-aperio", "plism-at2", "in-focus"]
FOREST_CELL = 4
_filtered = {}


@dataclass(frozen=True, eq=False)
class Forest(Model):
    """As in ilastik and QuPath: 100 trees on intensity, edges and Hessians, at 1 to 16 µm."""

    trees: RandomForestClassifier

    def raw_logits(self, images):
        maps = np.stack([filtered(image) for image in images])
        votes = self.trees.predict_proba(maps.reshape(-1, maps.shape[-1]))[:, 1]
        return logit(votes.clip(0.01, 0.99)).reshape(*maps.shape[:3], 1).astype(np.float32)


def filtered(image):
    if (key := hash(image.tobytes())) not in _filtered:
        features = multiscale_basic_features(image, sigma_min=1, sigma_max=16, channel_axis=-1)
        _filtered[key] = features[2::FOREST_CELL, 2::FOREST_CELL].copy()
    return _filtered[key]


def forest(drawings):
    rows, truth = [], []
    for slide, shapes in drawings:
        grid = slide.grid(1.0)
        cells = grid.coarsened(FOREST_CELL)
        features = filtered(slide.read(grid, grid.box))
        x, y = np.meshgrid(
            *cells.centres(cells.box._replace(width=features.shape[1], height=len(features)))
        )
        for shape in shapes:
            rows.append(features[shapely.contains_xy(shape.geometry, x, y)])
            truth += [shape.name == "epithelium"] * len(rows[-1])
    window = Window(size=128, cell=FOREST_CELL, align=FOREST_CELL, halo=64)
    classes = ["other", "epithelium"]
    card = ModelCard(
        name="forest", task="pixels", classes=classes, mpp=1.0, window=window, onnx_sha256=""
    )
    return Forest(card, RandomForestClassifier(100, random_state=0).fit(np.vstack(rows), truth))


def room(mask):
    """Return, for each class, the rows and columns that a dab can be centred on."""
    depths = (
        cv2.distanceTransform(np.pad(mask == value, 1).view(np.uint8), cv2.DIST_L2, 0)[1:-1, 1:-1]
        for value in CLASSES
    )
    return [np.argwhere(depth > RADIUS + 1) for depth in depths]


def dabs(places, rng):
    return [
        Shape(shapely.Point(x + 0.5, y + 0.5).buffer(RADIUS), name)
        for name, centres in zip(CLASSES.values(), places, strict=True)
        for y, x in rng.choice(centres, DABS)
    ]


def f1(model, cases):
    """Return F1, precision and recall."""

    def counts(case):
        slide, tissue, mask = case
        predictor = Predictor(slide, tissue, model, slide.grid(model.card.mpp))
        cells = predictor.cells
        rows, columns = (
            (np.arange(n) + 0.5) / s for n, s in zip(mask.shape, cells.scale[::-1], strict=True)
        )
        found = predictor.predict(cells.box).classes[np.ix_(rows.astype(int), columns.astype(int))]
        return np.bincount((2 * mask + found).ravel(), minlength=6)

    _, _, _, false, missed, right = sum(in_threads(counts, cases))
    return (
        2 * right / (2 * right + false + missed),
        right / (right + false),
        right / (right + missed),
    )


def score_domain(entries, learners, stack):
    """Print each method's F1, and return its models."""
    slides = [stack.enter_context(open_slide(entry.slide, entry.mpp)) for entry in entries]
    masks = [np.array(Image.open(entry.annotation)) for entry in entries]
    cases = list(zip(slides, map(find_tissue, slides), masks, strict=True))
    roomy = [n for n, mask in enumerate(masks) if all(map(len, room(mask)))]
    models, scores = {}, {}
    for draw in range(DRAWS):
        rng = np.random.default_rng(draw)
        chosen = rng.choice(roomy, IMAGES[entries[0].domain], replace=False)
        drawings = [(slides[n], dabs(room(masks[n]), rng)) for n in chosen]
        others = [case for n, case in enumerate(cases) if n not in chosen]
        for name, learner in learners.items():
            if learner:
                learner.learn(drawings, ["epithelium"])
            models.setdefault(name, []).append(learner.model if learner else forest(drawings))
            scores.setdefault(name, []).append(f1(models[name][-1], others))
    for name, values in scores.items():
        means = "F1 {:.3f} precision {:.3f} recall {:.3f}".format(*np.mean(values, 0))
        print(entries[0].domain, name, means, "F1 by draw", np.round(values, 3)[:, 0], flush=True)
    return models


def score_rescans(entries, models):
    """Print Dice, the change of area and the reference's share of target, as means of the draws."""
    evidence = gather_evidence(entries, [m for own in models.values() for m in own], REFERENCES)

    def group(overlap):
        is_phone = any(
            name in overlap.domain for name in ("galaxy", "iphone", "itel", "moto", "redmi")
        )
        return "phones" if is_phone else overlap.domain.partition("-")[0]

    for n, name in enumerate(models):
        draws = [
            agreement_by([slide.overlap for slide in one.slides if slide.overlap], group)
            for one in evidence[n * DRAWS : (n + 1) * DRAWS]
        ]
        for kind in draws[0]:
            keys = "dice", "area_change", "reference_share"
            means = {key: np.mean([getattr(one[kind], key) for one in draws]) for key in keys}
            print(name, kind, *(f"{key} {value:.3f}" for key, value in means.items()), flush=True)


def main():
    parser = argparse.ArgumentParser()
    parser.add_argument("data", type=Path)
    parser.add_argument("domains", nargs="+", choices=IMAGES)
    parser.add_argument("--rescans", action="store_true", help="with the first domain's models")
    options = parser.parse_args()
    entries = read_manifest(options.data / "epithelium/manifest.csv")
    encoder = load_encoder(str(DEFAULT))
    for domain in options.domains:
        learners = {"encoder": Learner(1, encoder, 2**32), "builtin": Learner(1, None, 2**32)}
        own = [entry for entry in entries if entry.domain == domain]
        with ExitStack() as stack:
            models = score_domain(own, learners | {"forest": None}, stack)
        if options.rescans and domain == options.domains[0]:
            score_rescans(read_manifest(options.data / "rescans/manifest.csv"), models)


if __name__ == "__main__":
    main()
