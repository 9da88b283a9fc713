"""How well small patches of FIXED match MOVING, near where a transform puts them."""

from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np

from steadyslide.core.geometry import Box, Floats, Grid, Mask, Pixels, Points
from steadyslide.core.jobs import in_threads
from steadyslide.core.transforms import IDENTITY, Transform, corners, enclosing, square_around, zoom
from steadyslide.data.alignment.views import View
from steadyslide.data.tiles.fingerprints import band_pass

# In pixels of the grid that the slides are compared on.
PATCH = 20
_REACH = 7
_TOLERANCE = 2.5  # a tenth of the places within reach are this near
_CONTRAST_SIGMA = 6
# Glass has less contrast than this, in grey levels and as a share of the strongest tissue's.
_MIN_CONTRAST, _MIN_CONTRAST_SHARE = 0.5, 0.15
_MIN_TEXTURED_SHARE = 0.5
_FEW_PATCHES = 16  # fewer count as this many, so that no lucky few make a match
_STEPS = np.arange(-_REACH, _REACH + 1)


@dataclass(frozen=True, eq=False)
class Matches:
    """For each patch of FIXED, its correlation with the transformed MOVING at every shift."""

    grid: Grid
    points: Points  # their centres, on level 0
    surfaces: Floats

    def __len__(self) -> int:
        return len(self.points)

    def __getitem__(self, chosen: Any) -> "Matches":
        return Matches(self.grid, self.points[chosen], self.surfaces[chosen])

    def best(self, near: Points | None = None, pull: float = 0) -> tuple[Points, Points]:
        """Return each patch's best shift in the grid's pixels, and a weight for it.

        A shift loses `pull` of correlation for each squared pixel that it lies from `near`.
        """
        scores, each = self.surfaces, np.arange(len(self))
        if near is not None:
            across, down = (pull * (_STEPS - at[:, None]) ** 2 for at in near.T)
            scores = scores - across[:, None, :] - down[:, :, None]
        y, x = np.divmod(scores.reshape(-1, _STEPS.size**2).argmax(axis=1), _STEPS.size)
        padded = np.pad(self.surfaces, ((0, 0), (1, 1), (1, 1)), "reflect")
        top = self.surfaces[each, y, x].astype(np.float64)
        before = np.c_[padded[each, y + 1, x], padded[each, y, x + 1]]
        after = np.c_[padded[each, y + 1, x + 2], padded[each, y + 2, x + 1]]
        vertex = (after - before) / np.maximum(2 * (2 * top[:, None] - before - after), 1e-6)
        return np.c_[x, y] - _REACH + vertex.clip(-0.5, 0.5), np.maximum(top, 0) ** 2

    def misses(self, expected: Points | float = 0) -> Points:
        """Return how far each patch's best match is from the expected shift, up to a limit."""
        return np.asarray(np.minimum(np.hypot(*(self.best()[0] - expected).T), _TOLERANCE))

    def agreeing(self, expected: Points | float = 0) -> Mask:
        return self.misses(expected) < _TOLERANCE

    def share(self, expected: Points | float = 0) -> float:
        return int(self.agreeing(expected).sum()) / max(len(self), _FEW_PATCHES)

    def prominences(self) -> Points:
        """Return by how much each patch matches better in its place than anywhere else, or 0."""
        distances = np.hypot(_STEPS[:, None], _STEPS)
        here, elsewhere = distances < _TOLERANCE - 1, distances > _TOLERANCE + 1
        lead = self.surfaces[:, here].max(axis=1) - self.surfaces[:, elsewhere].max(axis=1)
        return np.asarray(np.maximum(lead, 0))


@dataclass(frozen=True)
class Pair:
    """Two slides in grey. A scale is the length of a pixel in FIXED's level-0 pixels."""

    fixed: View
    moving: View

    def scale_for(self, transform: Transform, side: float) -> float:
        """Return the scale at which the smaller slide's tissue has the area of a square."""
        own, other = (view.tissue_side * zoom(view.to_level0) for view in (self.fixed, self.moving))
        return max(min(own, other / zoom(transform.matrix)) / side, self.native_scale(transform))

    def native_scale(self, transform: Transform) -> float:
        """Return the scale of the coarser slide's own pixels."""
        return max(1, 1 / zoom(transform.matrix))

    def overlap(self, transform: Transform) -> Box:
        return enclosing(transform.inverse(corners(self.moving.region))).clipped(self.fixed.region)

    def match(self, transform: Transform, scale: float, stride: int = PATCH) -> Matches:
        """Match patches all over the slides' overlap."""
        grid = self.fixed.grid(scale)
        return self._match(transform, grid, grid.covering(self.overlap(transform)), stride)

    def match_at(self, transform: Transform, scale: float, places: Points) -> Matches:
        """Match four patches at each place, reading no more of the slides than that."""
        grid = self.fixed.grid(scale)
        boxes = [square_around(grid.from_level0(at), PATCH) for at in places]
        parts = list(in_threads(lambda box: self._match(transform, grid, box, PATCH), boxes))
        points = np.concatenate([part.points for part in parts])
        return Matches(grid, points, np.concatenate([part.surfaces for part in parts]))

    def _match(self, transform: Transform, grid: Grid, box: Box, stride: int) -> Matches:
        around = box.expanded(_REACH)
        first, has_first = texture(*self.fixed.show(IDENTITY, grid, around))
        second, has_second = texture(*self.moving.show(transform, grid, around))
        has_both = (has_first & has_second)[_REACH:, _REACH:].astype(np.float32)
        xs, ys = (np.arange((n - PATCH) % stride // 2, n - PATCH + 1, stride) for n in box[2:])
        textured = cv2.blur(has_both, (PATCH, PATCH), anchor=(0, 0))[np.ix_(ys, xs)]
        rows, columns = np.nonzero(textured >= _MIN_TEXTURED_SHARE)
        starts, searched = np.c_[xs[columns], ys[rows]], PATCH + 2 * _REACH
        surfaces = np.empty((len(starts), _STEPS.size, _STEPS.size), np.float32)
        for surface, (x, y) in zip(surfaces, starts.tolist(), strict=True):
            patch = first[y + _REACH :, x + _REACH :][:PATCH, :PATCH]
            area = second[y : y + searched, x : x + searched]
            surface[:] = cv2.matchTemplate(area, patch, cv2.TM_CCORR_NORMED)
        return Matches(grid, grid.to_level0(starts + box[:2] + PATCH / 2), surfaces)


def texture(grey: Pixels, inside: Mask | bool = True) -> tuple[Floats, Mask]:
    """Return detail of equal contrast everywhere, whatever the stain, and where there is any."""
    detail = band_pass(grey) * inside
    contrast = np.sqrt(cv2.GaussianBlur(detail**2, (0, 0), _CONTRAST_SIGMA))
    floor = max(_MIN_CONTRAST, _MIN_CONTRAST_SHARE * float(np.quantile(contrast[::4, ::4], 0.95)))
    return detail / np.sqrt(contrast**2 + (2 * floor) ** 2), (contrast > floor) & inside
