"""Mask operations on OpenCV, whose import costs a fraction of SciPy's."""

from collections.abc import Callable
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


def read_mirrored(read: Callable[[Box], Pixels], box: Box, limits: Box) -> Pixels:
    """Read a box that may overhang. All that is reflected is read, so no pixel depends on `box`."""
    x, y = min(box.x, 2 * limits.right - box.right), min(box.y, 2 * limits.bottom - box.bottom)
    right, bottom = max(box.right, 2 * limits.x - box.x), max(box.bottom, 2 * limits.y - box.y)
    outer = Box(x, y, right - x, bottom - y)
    inside = outer.clipped(limits)
    return mirrored(read(inside), inside, outer)[box.within(outer)]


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


def opened(mask: Mask, radius: int) -> Mask:
    return dilate(erode(mask, radius), radius)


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
    width: NDArray[np.intp]
    height: NDArray[np.intp]
    area: NDArray[np.intp]
    borders: NDArray[np.intp]  # how many of the image's four it touches
    # The labels again, as runs along the rows: far fewer than the pixels.
    run_labels: NDArray[np.int32]
    run_lengths: NDArray[np.intp]

    def mean(self, values: NDArray[Any]) -> NDArray[np.float64]:
        """Average an image over each component; the background gets 0."""
        inside = np.repeat(self.run_labels > 0, self.run_lengths)
        labels, count = self.labels.ravel()[inside], len(self.area)
        planes = values.reshape(self.labels.size, -1).T
        totals = np.array([np.bincount(labels, plane[inside], count) for plane in planes])
        return np.reshape((totals / np.maximum(self.area, 1)).T, (count, *values.shape[2:]))

    def where(self, chosen: Mask) -> Mask:
        runs = chosen[self.run_labels] & (self.run_labels > 0)
        return np.repeat(runs, self.run_lengths).reshape(self.labels.shape)


def components(mask: Mask, connectivity: int = 8) -> Components:
    """Measuring runs is several times faster than OpenCV's statistics, which visit each pixel."""
    count, found = cv2.connectedComponents(mask.view(np.uint8), connectivity=connectivity)
    labels = np.asarray(found, np.int32)
    is_start = np.ones(mask.shape, bool)
    np.not_equal(mask[:, 1:], mask[:, :-1], out=is_start[:, 1:])
    starts = np.flatnonzero(is_start)
    owners, lengths = labels.ravel()[starts], np.diff(starts, append=mask.size)
    rows, columns = np.divmod(starts, mask.shape[1])
    sides, borders = [], np.zeros(count, np.intp)
    for first, beyond, side in (columns, columns + lengths, 1), (rows, rows + 1, 0):
        low, high = np.full(count, mask.shape[side]), np.zeros(count, np.intp)
        np.minimum.at(low, owners, first)
        np.maximum.at(high, owners, beyond)
        sides.append(high - low)
        borders += (low == 0).astype(np.intp) + (high == mask.shape[side])
    area = np.bincount(owners, lengths, count).astype(np.intp)
    return Components(labels, sides[0], sides[1], area, borders, owners, lengths)
