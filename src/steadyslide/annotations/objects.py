"""Where one annotated object ends and the next begins."""

import cv2
import numpy as np
from numpy.typing import NDArray

from steadyslide.geometry import Mask
from steadyslide.slides.morphology import disc, pieces

Numbers = NDArray[np.int32]  # of the object that each pixel belongs to; 0 is none


def seams(objects: Numbers) -> Mask:
    """Mark the pixels whose upper or left neighbour belongs to another object."""
    found = np.zeros(objects.shape, bool)
    found[1:] = (objects[1:] != objects[:-1]) & (objects[:-1] > 0)
    found[:, 1:] |= (objects[:, 1:] != objects[:, :-1]) & (objects[:, :-1] > 0)
    found &= objects > 0
    return found


def gaps(objects: Numbers, reach: int) -> Mask:
    """Mark the pixels that have two objects within reach. Separate parts count as objects."""
    cuts = seams(objects)
    parts = pieces((objects > 0) & ~cuts, 4).labels.astype(np.float32)
    around = disc(2 * reach + 1)
    lowest = cv2.erode(np.where(parts > 0, parts, np.float32(np.inf)), around)
    return np.asarray(cuts | (cv2.dilate(parts, around) > lowest))
