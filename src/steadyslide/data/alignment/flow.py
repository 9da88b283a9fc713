"""Dense optical flow, which follows the walls and edges that patches are too large for."""

import cv2
import numpy as np

from steadyslide.core.transforms import IDENTITY, Field, Transform
from steadyslide.data.alignment.patches import Pair, texture

_SMOOTHNESS, _SWEEPS = 8, 30
_ROUNDS = 3
_GREY_LEVELS = 50  # for each unit of texture
_MIN_CELL, _MAX_NODES = 2, 40_000


def follow_flow(pair: Pair, transform: Transform, scale: float) -> Transform:
    """Add to a transform's field the flow that is left at one scale (Brox et al., 2004)."""
    grid, region = pair.fixed.grid(scale), pair.overlap(transform)
    cell = max(_MIN_CELL, int(np.ceil(np.sqrt(grid.covering(region).area / _MAX_NODES))))
    lattice = grid.coarsened(cell)
    cells = lattice.covering(region).expanded(1)
    box, nodes = cells.refined(cell), np.dstack(np.meshgrid(*lattice.centres(cells)))
    refinement = cv2.VariationalRefinement.create()
    refinement.setAlpha(_SMOOTHNESS)
    refinement.setSorIterations(_SWEEPS)
    fixed, on_fixed = pair.fixed.show(IDENTITY, grid, box)
    first = texture(fixed, on_fixed)[0]
    for _ in range(_ROUNDS):
        moving, on_moving = pair.moving.show(transform, grid, box)
        gain = np.float32(_GREY_LEVELS) * (on_fixed & on_moving)
        images = first * gain, texture(moving, on_moving)[0] * gain
        flow = refinement.calc(*images, np.zeros((box.height, box.width, 2), np.float32))
        flow = cv2.resize(cv2.GaussianBlur(flow, (0, 0), 1), cells[2:], interpolation=cv2.INTER_AREA)
        moved = transform.displaced((nodes + flow * np.array(grid.scale)).reshape(-1, 2))
        field = Field.of(nodes[0, 0], np.array(lattice.scale), moved.reshape(nodes.shape) - nodes)
        transform = Transform(transform.affine, field)
    return transform
