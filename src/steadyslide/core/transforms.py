"""Maps from one plane to another: an affine one, after a smooth displacement."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray

from steadyslide.core.geometry import Box, Grid, Points

Matrix = NDArray[np.float64]  # 3 × 3, acting on columns of x, y and 1
Pair = tuple[float, float]
Row = tuple[float, float, float]

_MAX_STEEPNESS = 0.85
_INVERSE_TOLERANCE = 1e-4
_INVERSE_STEPS = 200


def affine(linear: ArrayLike = ((1, 0), (0, 1)), shift: ArrayLike = (0, 0)) -> Matrix:
    matrix = np.eye(3)
    matrix[:2, :2], matrix[:2, 2] = linear, shift
    return matrix


def apply(matrix: Matrix, points: Points) -> Points:
    return np.asarray(points @ matrix[:2, :2].T + matrix[:2, 2])


def inverted(matrix: Matrix) -> Matrix:
    return np.asarray(np.linalg.inv(matrix), np.float64)


def zoom(matrix: NDArray[Any]) -> float:
    """Return by how much lengths grow, on average."""
    return float(np.sqrt(abs(np.linalg.det(matrix[:2, :2]))))


def placement(grid: Grid, box: Box) -> Matrix:
    """Return the map from an array that holds a box of a grid to level 0, corner to corner."""
    return affine(np.diag(grid.scale), grid.to_level0(np.array(box[:2], np.float64)))


def corners(box: Box) -> Points:
    return np.array([(x, y) for x in (box.x, box.right) for y in (box.y, box.bottom)], np.float64)


def enclosing(points: Points) -> Box:
    low, high = np.floor(points.min(axis=0)), np.ceil(points.max(axis=0))
    return Box(*map(int, (*low, *(high - low))))


def square_around(point: Points, radius: int) -> Box:
    return Box(int(point[0]), int(point[1]), 0, 0).expanded(radius)


def between_nodes(positions: Points, count: int) -> tuple[NDArray[np.intp], Points]:
    """Return the node before each position on an axis, and the share of the way to the next."""
    positions = positions.clip(0, count - 1)
    before = np.minimum(positions.astype(np.intp), count - 2)
    return before, positions - before


@dataclass(frozen=True)
class Field:
    """Shifts at the nodes of a lattice: bilinear between them, and constant beyond the last."""

    origin: Pair
    spacing: Pair
    shifts: tuple[tuple[Pair, ...], ...]  # row by row; at least 2 × 2

    @classmethod
    def of(cls, origin: Points, spacing: Points, shifts: Points) -> "Field":
        """Return a field that has an inverse: shifts are smoothed where they would fold it."""
        near = np.ones((3, 3), np.uint8)
        while (is_steep := _steepness(shifts, spacing) > _MAX_STEEPNESS).any():
            around = cv2.dilate(np.pad(is_steep, (0, 1)).astype(np.uint8), near, iterations=2)
            smooth = cv2.blur(shifts, near.shape, borderType=cv2.BORDER_REPLICATE)
            shifts = np.where(around[..., None], smooth, shifts)
        rows = tuple(tuple(map(tuple, row)) for row in shifts.round(2).tolist())
        return cls(tuple(origin.tolist()), tuple(spacing.tolist()), rows)

    @cached_property
    def _nodes(self) -> Points:
        return np.array(self.shifts, np.float64)

    def at(self, points: Points) -> Points:
        nodes = self._nodes
        (column, across), (row, down) = self._locate(points[:, 0], points[:, 1])
        upper = _mix(nodes[row, column], nodes[row, column + 1], across[:, None])
        lower = _mix(nodes[row + 1, column], nodes[row + 1, column + 1], across[:, None])
        return _mix(upper, lower, down[:, None])

    def on_raster(self, xs: Points, ys: Points) -> list[Points]:
        """Return the x and the y of the shifts at every pair of `xs` and `ys`, as images."""
        (column, across), (row, down) = self._locate(xs, ys)
        needed, row = self._nodes[row.min() : row.max() + 2], row - row.min()
        lines = (
            _mix(one[:, column], one[:, column + 1], across) for one in needed.transpose(2, 0, 1)
        )
        return [one[row] + np.diff(one, axis=0)[row] * down[:, None] for one in lines]

    def _locate(self, xs: Points, ys: Points) -> list[tuple[NDArray[np.intp], Points]]:
        axes = zip((xs, ys), self.origin, self.spacing, self._nodes.shape[1::-1], strict=True)
        return [between_nodes((at - start) / step, count) for at, start, step, count in axes]


def _steepness(shifts: Points, spacing: Points) -> Points:
    """Return each cell's largest change of shift per unit of length, which is at a corner."""
    along_x, along_y = np.diff(shifts, axis=1) / spacing[0], np.diff(shifts, axis=0) / spacing[1]
    norms = [
        (np.hypot(a + d, b - c) + np.hypot(a - d, b + c)) / 2  # the larger singular value
        for a, c in (along_x[:-1].T, along_x[1:].T)
        for b, d in (along_y[:, :-1].T, along_y[:, 1:].T)
    ]
    return np.asarray(np.max(norms, axis=0).T)


def _mix(first: Points, second: Points, share: Points) -> Points:
    return first + (second - first) * share


@dataclass(frozen=True)
class Transform:
    """Takes a point p to `affine` · (p + `field`(p), 1)."""

    affine: tuple[Row, Row]
    field: Field | None = None

    @classmethod
    def of(cls, matrix: Matrix, field: Field | None = None) -> "Transform":
        first, second = map(tuple, matrix[:2].tolist())
        return cls((first, second), field)

    @property
    def matrix(self) -> Matrix:
        return np.array([*self.affine, (0, 0, 1)], np.float64)

    def displaced(self, points: Points) -> Points:
        return points + self.field.at(points) if self.field else points

    def forward(self, points: Points) -> Points:
        return apply(self.matrix, self.displaced(points))

    def inverse(self, points: Points) -> Points:
        found = target = apply(inverted(self.matrix), points)
        # A field that is less steep than 1 makes this a contraction.
        for _ in range(_INVERSE_STEPS):
            last, found = found, target - self.field.at(found) if self.field else target
            if np.abs(found - last).max(initial=0) < _INVERSE_TOLERANCE:
                break
        return found

    def on_raster(self, xs: Points, ys: Points, unit: Pair = (1, 1)) -> list[Points]:
        """Return `forward` of every pair of `xs` and `ys`, as an image of x and one of y."""
        x, y = xs[None, :], ys[:, None]
        if self.field:
            across, down = self.field.on_raster(xs, ys)
            x, y = x + across, y + down
        # Not a matrix product: BLAS may round a pixel differently in arrays of another size.
        return [a * x + c + b * y for a, b, c in self.matrix[:2] / np.array(unit)[:, None]]


IDENTITY = Transform.of(affine())
