"""Ways that `rescans` compares with the product's: stain normalisation, and fitted distortions."""

from dataclasses import replace
from pathlib import Path

import cv2
import numpy as np

from steadyslide.data.patches.real_scans import RealScans, transfer_colours

IMAGES = Path(__file__).resolve().parents[2] / "shared" / "data" / "epithelium" / "images"


def reinhard(image, like):
    """Match each Lab channel's mean and deviation (Reinhard et al., 2001)."""
    ours, theirs = (cv2.cvtColor(np.float32(one) / 255, cv2.COLOR_RGB2Lab) for one in (image, like))
    scores = (ours - ours.mean((0, 1))) / ours.std((0, 1))
    matched = cv2.cvtColor(scores * theirs.std((0, 1)) + theirs.mean((0, 1)), cv2.COLOR_Lab2RGB)
    return np.uint8(255 * matched.clip(0, 1))


def macenko(image, like):
    """Match two stain vectors and their 99th percentiles (Macenko et al., 2009)."""

    def stains(rgb):
        density = -np.log((rgb.reshape(-1, 3) + 1.0) / 256)
        stained = density[density.min(1) > min(0.15, np.median(density.min(1)))]
        plane = np.linalg.svd(stained, full_matrices=False)[2][:2]
        plane *= np.sign(plane[:, :1])
        angles = np.percentile(np.arctan2(*(stained @ plane.T).T[::-1]), [1, 99])
        vectors = np.c_[np.cos(angles), np.sin(angles)] @ plane
        vectors = vectors[np.argsort(-vectors[:, 0])]  # haematoxylin takes more red
        amounts = density @ np.linalg.pinv(vectors)
        return vectors, amounts, np.percentile(amounts, 99, 0)

    (_, amounts, top), (vectors, _, wanted) = stains(image), stains(like)
    rgb = 256 * np.exp(-(amounts * wanted / top) @ vectors) - 1
    return np.uint8(rgb.clip(0, 255)).reshape(image.shape)


NORMALISERS = {"reinhard": reinhard, "macenko": macenko}


def normalised(entries, method, work):
    """Return the entries with copies of their images, in the colours of the training hospital."""
    paths = sorted(IMAGES.glob("nki*"))[::10]
    like = np.vstack([cv2.imread(path, cv2.IMREAD_COLOR_RGB)[:600:4, :600:4] for path in paths])
    (work / method).mkdir(parents=True, exist_ok=True)
    copies = [replace(one, slide=work / method / f"{one.slide.stem}.png") for one in entries]
    for entry, copy in zip(entries, copies, strict=True):
        rgb = NORMALISERS[method](cv2.imread(entry.slide, cv2.IMREAD_COLOR_RGB), like)
        cv2.imwrite(copy.slide, rgb[..., ::-1])
    return copies


def use_fitted_distortions():
    """In place of a scan's colours, give labelled patches the change between a pair's scans."""

    def terms(rgb):
        log = np.log(np.float32(rgb) + 12)
        scales = [log, *(cv2.GaussianBlur(log, (0, 0), sigma) for sigma in (0.7, 1.5, 3))]
        products = [scales[1] ** 2, scales[1] * np.roll(scales[1], 1, -1)]
        return np.dstack([*scales, *products, np.ones_like(log[..., :1])]).reshape(-1, 19)

    def fitted(self, rng, patch):
        first, second = map(terms, pair := self.pair(rng))
        known, change = np.float64(first[::5]), (second - first)[::5, :3]
        weights = np.linalg.solve(
            known.T @ known + 1e-4 * len(known) * np.eye(19), known.T @ change
        )
        ours = terms(transfer_colours(patch, pair[0]))
        rgb = np.exp(np.minimum(ours[:, :3] + ours @ np.float32(weights), 6)) - 12
        return np.uint8(rgb.clip(0, 255)).reshape(patch.shape)

    RealScans.recoloured = fitted
