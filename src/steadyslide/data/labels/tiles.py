"""From the labels of pixels to the class of a tile, in training and in evaluation alike."""

from typing import Literal

import numpy as np

from steadyslide.core.geometry import Box, Grid, Pixels
from steadyslide.data.labels.base import OTHER, UNLABELLED, Labels, is_target

PartlyCovered = Literal["ignore", "other"]

# A simulated scanner shrinks an image, and one that was a single tile must still be scored.
_LEAST_OF_A_SHRUNK_TILE = 0.8


def tile_class(codes: Pixels, partly_covered: PartlyCovered) -> int:
    """Return a target class only if all of the tile is that one."""
    target = np.count_nonzero(is_target(codes))
    if target == codes.size:
        return int(codes.min()) if codes.min() == codes.max() else UNLABELLED
    # What is unlabelled may hide the target, so it must be the lesser part.
    mostly_known = np.count_nonzero(codes == UNLABELLED) < codes.size / 2
    if not mostly_known or (target and partly_covered == "ignore"):
        return UNLABELLED
    return OTHER if np.any(codes == OTHER) else UNLABELLED


def tile_classes(
    labels: Labels, grid: Grid, tiles: Box, size: int, partly_covered: PartlyCovered, shrunk: bool
) -> Pixels:
    """Return the class of each tile in a box of them; one that overhangs the grid has none."""
    region, least = tiles.refined(size), size**2 * (_LEAST_OF_A_SHRUNK_TILE if shrunk else 1)
    codes = labels.window(grid, region)
    # A shrunk grid's last pixel may lie off the slide, and so be unlabelled.
    core = Box(0, 0, grid.width - shrunk, grid.height - shrunk)
    classes = [
        tile_class(codes[tile.clipped(core).within(region)], partly_covered)
        if tile.clipped(grid.box).area >= least
        else UNLABELLED
        for tile in region.blocks(size)
    ]
    return np.array(classes, np.uint8).reshape(tiles.height, tiles.width)
