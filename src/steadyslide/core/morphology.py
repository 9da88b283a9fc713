"""Mask operations on OpenCV, whose import costs a fraction of SciPy's."""

from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from steadyslide.core.geometry import Box, Mask, Pixels


def disc(diameter: int) -> Pixels:
    return np.asarray(cv2.getStructuringElement(cv2.MORPH_ELLIPSE, (diameter, diameter)))


def mirrored(pixels: Pixels, inside: Box, outer: Box) -> Pixels:
    """Extend the pixels of one box to a box around it, by reflection."""
    if inside == outer:
        return pixels
    rows = inside.y - outer.y, outer.bottom - inside.bottom
    columns = inside.x - outer.x, outer.right - inside.right
    return np.asarray(cv2.copyMakeBorder(pixels, *rows, *columns, cv2.BORDER_REFLECT))


def peaks(score: NDArray[Any], wanted: Mask, spacing: int) -> Mask:
    """Return the wanted pixels that are highest within `spacing`; of equals, the first."""
    around = disc(2 * spacing + 1)
    highest = wanted & (score == cv2.dilate(score, around))
    before = around.copy()
    before.flat[before.size // 2 :] = 0
    first: Mask = highest & (cv2.dilate(highest.view(np.uint8), before) == 0)
    return first


def square(side: int) -> Pixels:
    return np.ones((side, side), np.uint8)


def dilate(mask: Mask, radius: int) -> Mask:
    return np.asarray(cv2.dilate(mask.view(np.uint8), square(2 * radius + 1))).view(bool)


def erode(mask: Mask, radius: int) -> Mask:
    """Erode; the image's border doesn't count as an edge."""
    return ~dilate(~mask, radius)


def local_max(image: Pixels, radius: int) -> Pixels:
    return np.asarray(cv2.dilate(image, square(2 * radius + 1)), np.uint8)


def local_range(image: Pixels, radius: int) -> Pixels:
    return np.asarray(cv2.morphologyEx(image, cv2.MORPH_GRADIENT, square(2 * radius + 1)), np.uint8)


def brightest(image: Pixels) -> Pixels:
    """Return each pixel's largest channel, many times faster than `max(axis=2)`."""
    return np.maximum(np.maximum(image[..., 0], image[..., 1]), image[..., 2])


def darkest(image: Pixels) -> Pixels:
    return np.minimum(np.minimum(image[..., 0], image[..., 1]), image[..., 2])


class Components(NamedTuple):
    """A mask's connected components, with one value for each; the first is the background."""

    labels: NDArray[np.int32]
    left: NDArray[np.int32]
    top: NDArray[np.int32]
    width: NDArray[np.int32]
    height: NDArray[np.int32]
    area: NDArray[np.int32]

    def sum(self, values: Pixels | Mask) -> NDArray[np.float64]:
        totals = np.zeros(len(self.area))
        for labels, row in zip(self.labels, values, strict=True):
            np.add.at(totals, labels, row.astype(np.float64))
        return totals

    def where(self, chosen: Mask) -> Mask:
        return np.concatenate([[False], chosen[1:]])[self.labels]


def components(mask: Mask, connectivity: int = 8) -> Components:
    _, labels, stats, _ = cv2.connectedComponentsWithStats(
        mask.view(np.uint8), connectivity=connectivity
    )
    return Components(np.asarray(labels, np.int32), *np.asarray(stats, np.int32).T)
