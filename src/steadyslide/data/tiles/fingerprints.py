"""A slide's fingerprint, by which its copies and rescans are found: a thumbnail with keypoints."""

from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np

from steadyslide.core.geometry import Box, Floats, Pixels
from steadyslide.data.tissue.mask import Tissue
from steadyslide.io.slides.slide import Slide

FINGERPRINT = "fingerprint.npz"
_MIN_SIDE, _MAX_SIDE = 192, 512
_MIN_KEYPOINTS, _MAX_KEYPOINTS = 32, 256
_PIXELS_PER_KEYPOINT = 200
# A SIFT descriptor is 4 × 4 cells of 8 directions; a mirror reverses its rows and directions.
MIRRORED_ORDER = np.arange(128).reshape(4, 4, 8)[::-1, :, -np.arange(8)].ravel()


class Fingerprint(NamedTuple):
    thumbnail: Pixels  # grey, since colour is what differs between scanners
    points: Floats  # x and y of each SIFT keypoint, the strongest first
    descriptors: Pixels

    def mirrored(self) -> "Fingerprint":
        x, y = self.points.T
        return Fingerprint(
            np.ascontiguousarray(self.thumbnail[:, ::-1]),
            np.c_[self.thumbnail.shape[1] - 1 - x, y],
            self.descriptors[:, MIRRORED_ORDER],
        )

    def save(self, shard: Path) -> None:
        np.savez(shard / FINGERPRINT, *self)

    @classmethod
    def load(cls, shard: Path) -> "Fingerprint":
        with np.load(shard / FINGERPRINT) as arrays:
            return cls(*arrays.values())


def take_fingerprint(slide: Slide, tissue: Tissue) -> Fingerprint:
    thumbnail = _thumbnail(slide, tissue)
    most = int(np.clip(thumbnail.size / _PIXELS_PER_KEYPOINT, _MIN_KEYPOINTS, _MAX_KEYPOINTS))
    sift = cv2.SIFT.create(
        most, contrastThreshold=0.02, edgeThreshold=20, enable_precise_upscale=True
    )
    stretched = cv2.normalize(thumbnail, thumbnail.copy(), 0, 255, cv2.NORM_MINMAX)
    keypoints, descriptors = sift.detectAndCompute(stretched, None)
    order = sorted(range(len(keypoints)), key=lambda n: (-keypoints[n].response, keypoints[n].pt))
    return Fingerprint(
        thumbnail,
        np.array([keypoints[n].pt for n in order], np.float32).reshape(-1, 2),
        np.array([descriptors[n] for n in order], np.uint8).reshape(-1, 128),
    )


def _thumbnail(slide: Slide, tissue: Tissue) -> Pixels:
    """Return the overview without its margin of glass, or a finer view where that is too small."""
    whole = tissue.grid.box
    box = Box(*cv2.boundingRect(tissue.mask.astype(np.uint8))) if tissue.mask.any() else whole
    if (longest := max(box.width, box.height)) >= _MIN_SIDE:
        rgb = tissue.overview[box.within(whole)]
    else:
        grid = slide.overview_grid(_MIN_SIDE * max(whole.width, whole.height) // longest)
        scales = (tissue.grid.scale_x, tissue.grid.scale_y) * 2
        level0 = Box(*(int(length * scale) for length, scale in zip(box, scales, strict=True)))
        rgb = slide.read(grid, grid.covering(level0).clipped(grid.box))
    grey = cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY)
    if (scale := _MAX_SIDE / max(grey.shape)) < 1:
        size = [max(round(length * scale), 1) for length in grey.shape[::-1]]
        grey = cv2.resize(grey, size, interpolation=cv2.INTER_AREA)
    return np.asarray(grey, np.uint8)
