"""What the head learns from: features under the shapes, and how distortions change features.

Each choice goes by a hash of the slide and the place. So the result doesn't depend on the order of
slides or strokes, and one more stroke leaves nearly all earlier work in use.
"""

import hashlib
from collections import Counter
from collections.abc import Sequence
from functools import partial
from typing import Any

import numpy as np
import shapely
from shapely.geometry.base import BaseGeometry

from steadyslide.core.cache import Cache
from steadyslide.core.geometry import Floats, Grid, MicronsPerPx, Pixels, Points
from steadyslide.core.jobs import in_threads
from steadyslide.io.slides.slide import Slide
from steadyslide.teaching.cells import MOST_CELLS, cell_within, cells_under
from steadyslide.teaching.distortions import distorted
from steadyslide.teaching.features import CORE, WINDOW, Features, features_at, read_window
from steadyslide.teaching.head import Example

MOST_SHAPES = 200  # of each class
COPIES = 16
_ROWS_PER_CLASS = 2000
_SPECK = 0.5 / MOST_CELLS  # of its class's largest shape; so at most half a cell, and never a point
_MOST_WEIGHT = 32  # so that a correcting stroke still counts beside a huge outline
_LATTICE = np.argwhere(np.ones((CORE // 3, CORE // 3))) * 3 + 1


class Samples:
    """Takes one slide after another, and keeps none of them open."""

    def __init__(
        self, features: Features, cache: Cache[Sequence[Any]], mpp: MicronsPerPx, classes: int
    ) -> None:
        self._features, self._cache, self._mpp = features, cache, mpp
        self._kept: list[list[tuple[float, Example]]] = [[] for _ in range(classes)]
        self._copied: dict[int, tuple[float, Pixels]] = {}
        self.drawn = Counter[int]()  # shapes, by class

    def add(self, slide: Slide, content: str, shapes: Sequence[tuple[BaseGeometry, int]]) -> int:
        """Take geometries with their classes, and return how many of them lie on the slide."""
        grid, key = slide.grid(self._mpp), f"{content} {slide.mpp}"
        cells = grid.coarsened(WINDOW.cell)
        areas = np.array([_area(geometry, cells) for geometry, _ in shapes], object)
        areas = shapely.intersection(areas, shapely.box(0, 0, slide.width, slide.height))
        sizes = shapely.area(areas)
        classes = np.array([number for _, number in shapes], np.intp)[sizes > 0]
        areas, sizes = areas[sizes > 0], sizes[sizes > 0]
        self.drawn.update(classes.tolist())
        # A small shape is less likely to be kept than a region.
        weights = np.minimum(counts := sizes / np.prod(cells.scale), MOST_CELLS)
        ranks = np.array([_draws(key, area.wkb)[0] for area in areas]) / weights
        tree = shapely.STRtree(areas)

        def example(n: int) -> Example:
            sample = partial(self._sample, slide, grid, areas[n])
            points, rows = self._cache.get((key, areas[n].wkb), sample)
            # As in the pipeline, a smaller shape lies on top of a larger one.
            near = tree.query(areas[n])
            above = areas[near[(classes[near] != classes[n]) & (sizes[near] < sizes[n])]]
            visible = ~shapely.contains_xy(above[:, None], *points.T).any(0)
            return Example(rows[visible], np.clip(counts[n] / MOST_CELLS, 1, _MOST_WEIGHT))

        for number, kept in enumerate(self._kept):
            own = np.flatnonzero(classes == number)
            # Masks and wands leave hundreds of specks, whose cells show what lies around them.
            own = own[weights[own] >= _SPECK * weights[own].max(initial=0)]
            best = sorted([*(rank for rank, _ in kept), *ranks[own]])[:MOST_SHAPES]
            entering = [n for n in own.tolist() if ranks[n] <= best[-1]]
            kept += zip(ranks[entering], in_threads(example, entering), strict=True)
            kept.sort(key=lambda pair: pair[0])
            del kept[MOST_SHAPES:]
        self._choose_copies(slide, grid, key, np.unique(cell_within(areas, cells) // CORE, axis=0))
        return len(areas)

    def by_class(self) -> list[list[Example]]:
        return [
            [
                Example(rows[: _ROWS_PER_CLASS // len(kept)], cells_per_row)
                for _, (rows, cells_per_row) in kept
                if len(rows)
            ]
            for kept in self._kept
        ]

    def changes(self) -> Floats:
        """Return rows of differences between distorted and clean features."""

        def change(number: int) -> Floats:
            rank, pixels = self._copied[number]

            def compute() -> list[Floats]:
                # An encoder's features also vary with direction, and with place in the window.
                turns = 1 + number % 3
                copy = np.rot90(distorted(pixels, self._mpp, number), turns).copy()
                pairs = zip(self._features.of(pixels), self._features.compute(copy), strict=True)
                return [features_at([np.rot90(b, -turns) - a for a, b in pairs], _LATTICE)]

            return np.asarray(self._cache.get((number, rank), compute)[0])

        return np.vstack(list(in_threads(change, range(COPIES))))

    def _sample(self, slide: Slide, grid: Grid, area: BaseGeometry) -> tuple[Points, Floats]:
        cells = grid.coarsened(WINDOW.cell)
        places = cells_under(area, cells)
        windows, owners = np.unique(places // CORE, axis=0, return_inverse=True)
        maps = (self._features.of(read_window(slide, grid, *one)) for one in windows.tolist())
        parts = [features_at(one, places[owners == n] % CORE) for n, one in enumerate(maps)]
        rows = np.vstack(parts)[owners.argsort(kind="stable").argsort()]
        return cells.to_level0(places[:, ::-1].astype(np.float64) + 0.5), rows

    def _choose_copies(self, slide: Slide, grid: Grid, key: str, windows: Any) -> None:
        """Each distortion goes to one of the windows that were drawn in."""

        def window_at(row: int, column: int) -> Any:
            place = key, row, column
            return self._cache.get(place, lambda: [read_window(slide, grid, row, column)])[0]

        ranks = np.array([_draws(key, window.tobytes()) for window in windows])
        for number, best in enumerate(ranks.argmin(0) if len(windows) else ()):
            if (rank := ranks[best, number]) < self._copied.get(number, (np.inf,))[0]:
                self._copied[number] = rank, window_at(*windows[best].tolist())


def _area(geometry: BaseGeometry, cells: Grid) -> BaseGeometry:
    """A line or a point is as wide as a cell."""
    return geometry if geometry.area else geometry.buffer(max(cells.scale) / 2)


def _draws(key: str, place: bytes) -> Points:
    """Return a number between 0 and 1 for each copy."""
    content = hashlib.shake_128(key.encode() + place).digest(8 * COPIES)
    return np.asarray(np.frombuffer(content, "<u8") / 2.0**64)
