"""Stain a synthetic biopsy with haematoxylin and DAB, and scan it."""

from dataclasses import dataclass

import cv2
import numpy as np
from numpy.typing import NDArray

from steadyslide.core.geometry import Floats, Pixels
from steadyslide.core.stains import DAB, HAEMATOXYLIN, mix
from steadyslide.data.demo.biopsy import HEIGHT, WIDTH, Biopsy, Numbers, smooth_noise


@dataclass(frozen=True)
class Scanner:
    glass: tuple[float, float, float] = (243, 242, 244)
    blur_px: float = 0.7
    noise: float = 1.5
    gains: tuple[float, float, float] = (1, 1, 1)  # on the density of red, green and blue


def stain_p16(biopsy: Biopsy, rng: np.random.Generator) -> Floats:
    haematoxylin, fibres, bodies, nuclei = _counterstain(biopsy, rng)
    # A cell is stained whole or not at all.
    votes = np.bincount(bodies.ravel(), (2 * biopsy.lesion - biopsy.epithelium).ravel())
    block = (votes > 0)[bodies] & biopsy.epithelium
    shades = rng.uniform(0.75, 1.25, len(votes))[bodies] + 0.16 * smooth_noise(rng, 3)
    dab = block * rng.uniform(0.38, 0.52) * shades * (1 + 0.5 * nuclei)
    # Stroma takes up DAB in patches, so that brown doesn't mean epithelium.
    patches = np.clip(2 * smooth_noise(rng, 200) - 0.6, 0, 1)
    dab += biopsy.stroma * patches * (0.22 + 0.4 * fibres)
    return np.dstack([haematoxylin * (1 - 0.45 * block), dab]).astype(np.float32)


def stain_cells(biopsy: Biopsy, cells: Numbers, rng: np.random.Generator) -> Floats:
    """Give the cells brown membranes, in a section with a paler counterstain."""
    haematoxylin, fibres, _, _ = _counterstain(biopsy, rng)
    shades = rng.uniform(0.55, 1.1, len(cells))
    dab = _paint(_discs(cells, 8), shades) - 0.45 * _paint(_discs(cells, 4.5), shades)
    return np.dstack([0.6 * haematoxylin, dab + 0.06 * fibres * biopsy.stroma])


def scan(amounts: Floats, scanner: Scanner, rng: np.random.Generator) -> Pixels:
    stains = np.array([HAEMATOXYLIN, DAB]) * scanner.gains
    colours = cv2.GaussianBlur(mix(amounts, stains, scanner.glass), (0, 0), scanner.blur_px)
    noise = scanner.noise * rng.standard_normal((HEIGHT, WIDTH, 1), np.float32)
    return np.clip(colours + noise + 0.5, 0, 255).astype(np.uint8)


def _counterstain(
    biopsy: Biopsy, rng: np.random.Generator
) -> tuple[Floats, Floats, NDArray[np.intp], Floats]:
    """Return haematoxylin, and the fibres, cell bodies and nuclei that DAB may follow."""
    count = len(biopsy.keratinocytes)
    nuclei = _paint(biopsy.keratinocytes, rng.uniform(0.7, 1.1, count))
    _, bodies = cv2.distanceTransformWithLabels((nuclei == 0).astype(np.uint8), cv2.DIST_L2, 5)
    cell_shades = rng.uniform(0.75, 1.25, bodies.max() + 1).astype(np.float32)[bodies]
    membranes = (bodies != np.roll(bodies, 1, 0)) | (bodies != np.roll(bodies, 1, 1))
    grain = 1 + 0.16 * smooth_noise(rng, 3)
    epithelium = 0.15 * cell_shades + np.float32(0.2) * membranes + 0.55 * nuclei

    flow = np.degrees(biopsy.angle) + 28 * smooth_noise(rng, 110)
    fibres = _paint(_spindles(9000, (26, 1.3), flow, rng), rng.uniform(0.1, 1, 9000))
    fibroblasts = _paint(_spindles(1100, (10, 2.2), flow, rng), rng.uniform(0.4, 0.75, 1100))
    stroma = 0.09 + 0.22 * fibres + fibroblasts

    tissue = biopsy.epithelium * epithelium + biopsy.stroma * stroma
    shades = rng.uniform(0.65, 0.95, len(biopsy.lymphocytes))
    haematoxylin = np.maximum(tissue, _paint(_discs(biopsy.lymphocytes, 6), shades))
    return haematoxylin * grain * rng.uniform(0.9, 1.15), fibres, bodies.astype(np.intp), nuclei


def _discs(centres: Numbers, radius: float) -> Numbers:
    return np.hstack([centres, np.tile((radius, radius, 0), (len(centres), 1))])


def _spindles(
    count: int, axes: tuple[float, float], flow: Floats, rng: np.random.Generator
) -> Numbers:
    x, y = rng.integers(0, (WIDTH, HEIGHT), (count, 2)).T
    degrees = flow[y, x] + rng.normal(0, 7, count)
    return np.column_stack([x, y, axes * rng.uniform(0.6, 1.3, (count, 2)), degrees])


def _paint(ellipses: Numbers, shades: Numbers) -> Floats:
    canvas = np.zeros((HEIGHT, WIDTH), np.float32)
    for (x, y, long, short, degrees), shade in zip(ellipses.tolist(), shades.tolist(), strict=True):
        # OpenCV counts from the first pixel's centre, slides from its corner.
        cv2.ellipse(canvas, ((x - 0.5, y - 0.5), (2 * long, 2 * short), degrees), (shade,), -1)
    return canvas
