"""The anatomy of one synthetic biopsy: where its tissues and cells lie, before any stain."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
import shapely
from numpy.typing import NDArray

from steadyslide.core.geometry import Floats, Mask

WIDTH, HEIGHT, MPP = 1536, 1024, 0.5
_HALF_LENGTH = 680
_SECTION_EDGES = (-_HALF_LENGTH, -230, 230, _HALF_LENGTH)
_STAINED_HEIGHTS = ((0.15, 0.27), (0.42, 0.58), (0.76, 0.98))

Numbers = NDArray[np.floating[Any]]


@dataclass(frozen=True)
class Layout:
    """A strip of epithelium in pixels `along` it and `down` from the slide's centre."""

    angle: float
    thickness: float
    phases: tuple[float, ...]

    def surface(self, along: Numbers) -> Numbers:
        return np.asarray(-350 + 1.6e-4 * along**2 + 22 * np.sin(along / 170 + self.phases[0]))

    def base(self, along: Numbers) -> Numbers:
        swell = 30 * np.sin(along / 210 + self.phases[1]) + 9 * np.sin(along / 55 + self.phases[2])
        return np.asarray(self.surface(along) + self.thickness + swell)

    def points(self, along: Numbers, height: Numbers | float) -> Numbers:
        """Return the slide's (x, y) at a relative height: 0 is the base, 1 the surface."""
        return self.on_slide(along, (1 - height) * self.base(along) + height * self.surface(along))

    def on_slide(self, along: Numbers, down: Numbers) -> Numbers:
        turned = (along + 1j * down) * np.exp(1j * self.angle)
        return np.stack([turned.real + WIDTH / 2, turned.imag + HEIGHT / 2], axis=-1)


@dataclass(frozen=True)
class Biopsy:
    outline: shapely.Polygon  # of the epithelium
    epithelium: Mask
    stroma: Mask
    lesion: Mask  # the epithelium below its stretch's stained height
    stretches: list[tuple[shapely.LineString, float]]  # mid-line and stained height
    keratinocytes: Numbers  # rows of x, y, half-length, half-width and degrees of a nucleus
    lymphocytes: Numbers  # rows of x and y
    angle: float


def grow_biopsy(rng: np.random.Generator, *, upside_down: bool) -> Biopsy:
    angle = rng.uniform(-0.12, 0.12) + np.pi * upside_down
    layout = Layout(angle, rng.uniform(240, 310), tuple(rng.uniform(0, 2 * np.pi, 3)))
    rows, columns = np.mgrid[:HEIGHT, :WIDTH].astype(np.float32) + 0.5
    turned = (columns - WIDTH / 2 + 1j * (rows - HEIGHT / 2)) * np.complex64(np.exp(-1j * angle))
    along, down = turned.real, turned.imag
    base = layout.base(along)
    height = ((base - down) / (base - layout.surface(along))).astype(np.float32)
    ragged = 1 + 0.2 * smooth_noise(rng, 60) * np.clip(down / 200, 0, 1)
    inside = np.abs(along / _HALF_LENGTH) ** 4 + (np.maximum(down, 0) / 390) ** 4 < ragged
    inside &= np.abs(along) < _HALF_LENGTH
    epithelium = (np.abs(along) < _HALF_LENGTH) & (height >= 0) & (height <= 1)
    stroma = inside & (height < 0)

    # One stretch in three is unstained, so that brown doesn't mean epithelium.
    reaches = [rng.uniform(*limits) for limits in rng.permutation(_STAINED_HEIGHTS)[:2]]
    stained = rng.permutation([0.0, *reaches])
    stretch = np.digitize(along, _SECTION_EDGES[1:-1])
    lines = np.linspace(_SECTION_EDGES[:-1], _SECTION_EDGES[1:], 24, axis=1)
    span = np.linspace(-_HALF_LENGTH, _HALF_LENGTH, 171)
    return Biopsy(
        outline=shapely.Polygon([*layout.points(span, 0), *layout.points(span[::-1], 1)]),
        epithelium=epithelium,
        stroma=stroma,
        lesion=epithelium & (height < stained[stretch]),
        stretches=[
            (shapely.LineString(layout.points(line, 0.5)), float(reach))
            for line, reach in zip(lines, stained, strict=True)
        ],
        keratinocytes=_keratinocytes(layout, rng),
        lymphocytes=_lymphocytes(epithelium | stroma, height, rng),
        angle=angle,
    )


def smooth_noise(rng: np.random.Generator, grain: int) -> Floats:
    """Return a slide-sized field of about unit spread that varies over `grain` pixels."""
    coarse = rng.standard_normal((HEIGHT // grain + 1, WIDTH // grain + 1), np.float32)
    return np.asarray(cv2.resize(coarse, (WIDTH, HEIGHT), interpolation=cv2.INTER_CUBIC))


def _keratinocytes(layout: Layout, rng: np.random.Generator) -> Numbers:
    """Lay cells row by row: crowded and upright at the base, sparse and flat at the surface."""
    layers = (0, 0.25, 0.6, 1)
    rows, height = [], 0.035
    while height < 0.99:
        pitch = np.interp(height, layers, (14, 21, 34, 70))
        rise = np.interp(height, layers, (19, 22, 23, 9)) / layout.thickness
        along = np.arange(-_HALF_LENGTH + rng.uniform(0, pitch), _HALF_LENGTH, pitch)
        along += rng.normal(0, 0.14 * pitch, len(along))
        centres = layout.points(along, height + rng.normal(0, 0.2 * rise, len(along)))
        step = layout.points(along + 1, height) - layout.points(along, height)
        degrees = np.degrees(np.arctan2(step[:, 1], step[:, 0])) + rng.normal(0, 8, len(along))
        axes = [np.interp(height, layers, sizes) for sizes in ((4.5, 6, 6.5, 6), (8, 7, 5, 1.3))]
        rows.append(np.c_[centres, axes * rng.uniform(0.8, 1.15, (len(along), 2)), degrees])
        height += float(rise)
    return np.concatenate(rows)


def _lymphocytes(tissue: Mask, height: Floats, rng: np.random.Generator) -> Numbers:
    """Scatter cells that gather under the base; they may touch, but don't overlap."""
    room = cv2.erode(tissue.astype(np.uint8), np.ones((21, 21), np.uint8)).astype(bool)
    cells = np.empty((0, 2))
    for x, y in rng.uniform(0, (WIDTH, HEIGHT), (1500, 2)):
        level = height[int(y), int(x)]
        chance = np.interp(level, (-0.9, -0.2, -0.02, 0.02, 0.8), (0.2, 0.9, 0.9, 0.25, 0.03))
        free = not (np.hypot(*(cells - (x, y)).T) < 15).any()
        if room[int(y), int(x)] and free and rng.random() < chance:
            cells = np.vstack([cells, (x, y)])
    return cells
