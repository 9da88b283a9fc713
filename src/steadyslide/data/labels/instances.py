"""Where one annotated object ends and the next begins."""

import cv2
import numpy as np

from steadyslide.core.geometry import Box, Grid, Mask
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
    around = disc(2 * reach + 1)
    lowest = cv2.erode(np.where(parts > 0, parts, np.float32(np.inf)), around)
    return np.asarray(cuts | (cv2.dilate(parts, around) > lowest))[reach:-reach, reach:-reach]
