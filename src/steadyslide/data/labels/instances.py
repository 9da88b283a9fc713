"""Where one annotated object ends and the next begins."""

import cv2
import numpy as np
from cv2.typing import MatLike

from steadyslide.core.geometry import Box, Floats, Grid, Mask, Pixels
from steadyslide.core.morphology import components, disc
from steadyslide.data.labels.base import Instances, Labels


def borders(objects: Instances) -> Mask:
    """Mark the pixels whose upper or left neighbour belongs to another object."""
    found = np.zeros(objects.shape, bool)
    found[1:] = (objects[1:] != objects[:-1]) & (objects[:-1] > 0)
    found[:, 1:] |= (objects[:, 1:] != objects[:, :-1]) & (objects[:, :-1] > 0)
    found &= objects > 0
    return found


def gaps(labels: Labels, grid: Grid, box: Box, width: float) -> Mask | bool:
    """Mark the pixels that lie between two objects. Separate parts count as objects."""
    if not labels.instances:
        return False
    reach = max(round(width / 2), 1)
    objects = labels.instances(grid, box.expanded(reach))
    cuts = borders(objects)
    parts = components((objects > 0) & ~cuts, 4).labels.astype(np.float32)
    lowest, highest = label_range(parts, disc(2 * reach + 1))
    return np.asarray(cuts | (highest > lowest))[reach:-reach, reach:-reach]


def label_range(numbers: Floats, kernel: Pixels) -> tuple[MatLike, MatLike]:
    """Return the lowest and the highest number of an object around each pixel."""
    lowest = cv2.erode(np.where(numbers > 0, numbers, np.float32(np.inf)), kernel)
    return lowest, cv2.dilate(numbers, kernel)
