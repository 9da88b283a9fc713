"""Transforms that fit the patches' matches, of which many may be wrong."""

from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np

from steadyslide.core.geometry import Box, Points
from steadyslide.core.transforms import Field, Transform, affine, between_nodes
from steadyslide.data.alignment.patches import PATCH, Matches

# Each round trusts less of what lies far from the last one's fit.
_CUT_OFFS = 8, 6, 4, 3, 2, 2  # in pixels
_PULLS = 0.003, 0.01, 0.03, 0.06
_AFFINE_PRIOR = 0.01
_MAX_NODES = 4096
_TENSION = 0.02


class Fit(NamedTuple):
    """A transform, and the patches that it was fitted to."""

    transform: Transform
    matches: Matches
    expected: Points  # the shift at which it expects each of them

    @classmethod
    def of(cls, old: Transform, new: Transform, matches: Matches) -> "Fit":
        """Judge `new` by matches that were sought with `old`."""
        moved = old.inverse(new.forward(matches.points)) - matches.points
        return cls(new, matches, matches.grid.from_level0(moved))

    @property
    def share(self) -> float:
        return self.matches.share(self.expected)

    @property
    def mean_miss(self) -> float:
        return float(self.matches.misses(self.expected).sum()) / max(len(self.matches), 1)

    @property
    def residual_px(self) -> float:
        """The median miss of the patches that agree, on level 0."""
        misses = self.matches.misses(self.expected)[self.matches.agreeing(self.expected)]
        return float(np.median(misses)) * self.matches.grid.scale_x if len(misses) else 0


def fit_affine(transform: Transform, matches: Matches) -> Transform:
    """Correct an affine transform by Tukey's biweight; it stays where the patches can't tell."""
    if not len(matches):
        return transform
    centre = matches.points.mean(axis=0)
    spread = np.abs(matches.points - centre).max() + PATCH * matches.grid.scale_x
    terms = np.c_[(matches.points - centre) / spread, np.ones(len(matches))]
    shifts, weights = matches.best()
    solved = np.zeros((3, 2))
    for cut_off in _CUT_OFFS:
        misses = np.hypot(*(shifts - terms @ solved).T) / cut_off
        weighted = terms.T * weights * np.maximum(1 - misses**2, 0) ** 2
        solved = np.linalg.solve(weighted @ terms + _AFFINE_PRIOR * np.eye(3), weighted @ shifts)
    solved = matches.grid.to_level0(solved)
    change = solved[:2].T / spread
    return Transform.of(transform.matrix @ affine(np.eye(2) + change, solved[2] - change @ centre))


def fit_field(
    transform: Transform, matches: Matches, region: Box, spacing: float, stiffness: float
) -> Transform:
    """Replace a transform's field by a thin plate over `region`, with nodes `spacing` apart.

    Patches and plate take turns: each patch chooses a good match near the plate, so that weak
    evidence counts where neighbours share it, and the plate is fitted to those choices.
    """
    from scipy import sparse
    from scipy.sparse.linalg import spsolve

    if not len(matches):
        return transform
    widening = max(np.sqrt(region.area / _MAX_NODES) / spacing, 1)
    spacing, stiffness = spacing * widening, stiffness / widening**2
    origin, grid, points = np.array(region[:2], np.float64), matches.grid, matches.points
    columns, rows = (int(np.ceil(side / spacing)) + 2 for side in region[2:])
    x, y = (points - origin).T / spacing
    (column, across), (row, down) = between_nodes(x, columns), between_nodes(y, rows)
    nodes = (row * columns + column)[:, None] + (0, 1, columns, columns + 1)
    shares = np.c_[1 - down, down][:, :, None] * np.c_[1 - across, across][:, None, :]
    layout = shares.ravel(), nodes.ravel(), 4 * np.arange(len(points) + 1)
    at_points = sparse.csr_array(layout, (len(points), rows * columns))

    expected = np.zeros_like(points)
    for pull in _PULLS:
        shifts, weights = matches.best(expected, pull)
        wanted = transform.displaced(points + grid.to_level0(shifts)) - points
        weighted = at_points.T * weights
        system = weighted @ at_points + stiffness * plate_energy(rows, columns, _TENSION)
        solved = spsolve(system.tocsc(), weighted @ wanted)
        expected = grid.from_level0(points + at_points @ solved - transform.displaced(points))
    field = Field.of(origin, np.full(2, spacing), solved.reshape(rows, columns, 2))
    return Transform(transform.affine, field)


@lru_cache(4)
def plate_energy(rows: int, columns: int, tension: float) -> Any:
    """Return the energy of a lattice's shifts; tension levels them out where no tissue is."""
    from scipy import sparse

    def energy(along_x: int, along_y: int) -> Any:
        axes = (rows, along_y), (columns, along_x)
        steps = sparse.kron(*(sparse.csr_array(np.diff(np.eye(n), k, axis=0)) for n, k in axes))
        return steps.T @ steps

    curvature = energy(2, 0) + 2 * energy(1, 1) + energy(0, 2)
    return curvature + tension * (energy(1, 0) + energy(0, 1)) + 1e-6 * energy(0, 0)
