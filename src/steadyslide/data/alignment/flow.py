"""Dense optical flow, which follows the walls and edges that patches are too large for."""

import cv2
import numpy as np

from steadyslide.core.geometry import Floats, Mask, Points
from steadyslide.core.transforms import IDENTITY, Field, Transform
from steadyslide.data.alignment.fitting import plate_energy
from steadyslide.data.alignment.patches import Pair, texture

_TENSION = 6
_ROUNDS = 3
_LIKENESS_SIGMA = 6
_KEPT = 0.8  # of the coarser scales' shifts, where this scale has no evidence for them
_MIN_CELL, _MAX_NODES = 2, 40_000


def follow_flow(pair: Pair, transform: Transform, scale: float, stiffness: float) -> Transform:
    """Refine a transform's field at one scale, after Horn and Schunck, by Gauss–Newton steps."""
    from scipy import sparse
    from scipy.sparse.linalg import cg

    grid, region = pair.fixed.grid(scale), pair.overlap(transform)
    cell = max(_MIN_CELL, int(np.ceil(np.sqrt(grid.covering(region).area / _MAX_NODES))))
    lattice = grid.coarsened(cell)
    cells = lattice.covering(region).expanded(1)
    box, nodes = cells.refined(cell), np.dstack(np.meshgrid(*lattice.centres(cells))).reshape(-1, 2)
    energy = stiffness * plate_energy(cells.height, cells.width, _TENSION)
    shifts = grid.from_level0(transform.displaced(nodes) - nodes)
    at_rest = _KEPT * shifts
    fixed, on_fixed = pair.fixed.show(IDENTITY, grid, box)
    first = texture(fixed, on_fixed)[0]
    for _ in range(_ROUNDS):
        moving, on_moving = pair.moving.show(transform, grid, box)
        *tensor, forces = _evidence(
            first, texture(moving, on_moving)[0], on_fixed & on_moving, cell
        )
        xx, xy, yy = map(sparse.diags_array, tensor)
        # In single precision BLAS starts no threads, which on a busy machine only wait.
        system = sparse.block_array(
            [[xx + energy, xy], [xy, yy + energy]], format="csr", dtype=np.float32
        )
        unbalanced = (forces - (energy @ (shifts - at_rest)).T.ravel()).astype(np.float32)
        shifts = shifts + cg(system, unbalanced, rtol=0.01, maxiter=100)[0].reshape(2, -1).T
        on_level0 = grid.to_level0(shifts).reshape(cells.height, cells.width, 2)
        transform = Transform(
            transform.affine, Field.of(nodes[0], np.array(lattice.scale), on_level0)
        )
    return transform


def _evidence(first: Floats, second: Floats, inside: Mask, cell: int) -> list[Points]:
    """Return each cell's structure tensor, and the force on it: all x, then all y.

    Pixels count by how alike the sections are around them, so that unlike tissue bends nothing.
    """
    both, own, other = (
        cv2.GaussianBlur(product, (0, 0), _LIKENESS_SIGMA)
        for product in (first * second, first**2, second**2)
    )
    weights = np.maximum(both, 0) ** 2 / (own * other + 0.01) * inside
    down, across = np.gradient((first + second) / 2)
    left, size = first - second, (first.shape[1] // cell, first.shape[0] // cell)
    xx, xy, yy, x, y = (
        cv2.resize(term * weights, size, interpolation=cv2.INTER_AREA).ravel().astype(float)
        * cell**2
        for term in (across**2, across * down, down**2, across * left, down * left)
    )
    return [xx, xy, yy, np.r_[x, y]]
