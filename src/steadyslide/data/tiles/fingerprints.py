"""A slide's fingerprint, by which its copies and rescans are found: a thumbnail with keypoints."""

from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np

from steadyslide.core.geometry import Box, Floats, Pixels
from steadyslide.core.transforms import zoom
from steadyslide.data.tissue.mask import Tissue
from steadyslide.io.slides.slide import Slide

FINGERPRINT = "fingerprint.npz"
_MIN_SIDE, _MAX_SIDE = 192, 512
_MIN_KEYPOINTS, _MAX_KEYPOINTS = 32, 256
_PIXELS_PER_KEYPOINT = 200
_MATCHED_KEYPOINTS = 40
_MIN_INLIERS = 5
_MAX_ZOOM = 8
_BAND = 1, 3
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
    return with_keypoints(_thumbnail(slide, tissue), _MAX_KEYPOINTS)


def with_keypoints(thumbnail: Pixels, most: int) -> Fingerprint:
    most = int(np.clip(thumbnail.size / _PIXELS_PER_KEYPOINT, _MIN_KEYPOINTS, most))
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


def rooted(descriptors: Pixels) -> Floats:
    """RootSIFT: a few strong gradients no longer decide the distance."""
    return np.sqrt(descriptors, dtype=np.float32)


def match_keypoints(moving: Fingerprint, fixed: Fingerprint) -> Any:
    """Return the shift, turn and zoom that enough keypoints agree on, or None."""
    if min(len(moving.points), len(fixed.points)) < _MIN_INLIERS:
        return None
    matcher = cv2.BFMatcher(crossCheck=True)
    matches = matcher.match(rooted(moving.descriptors), rooted(fixed.descriptors))
    best = sorted(matches, key=lambda match: match.distance)[:_MATCHED_KEYPOINTS]
    # SIFT repeats a point for each of its main directions, which is no further evidence.
    pairs = np.unique(
        [[*moving.points[m.queryIdx], *fixed.points[m.trainIdx]] for m in best], axis=0
    )
    if len(pairs) < _MIN_INLIERS:
        return None
    points = pairs[:, :2].copy(), pairs[:, 2:].copy()
    transform, inliers = cv2.estimateAffinePartial2D(*points, ransacReprojThreshold=2.5)
    if inliers.sum() < _MIN_INLIERS:
        return None
    if inliers.sum() >= 2 * _MIN_INLIERS:  # enough to fit a camera's stretch and shear too
        transform, _ = cv2.estimateAffine2D(*points, ransacReprojThreshold=2.5)
    return (
        transform if transform is not None and 1 / _MAX_ZOOM < zoom(transform) < _MAX_ZOOM else None
    )


def band_pass(grey: Pixels, scale: float = 1) -> Floats:
    """Return an image without its shading, and without the finest detail, which focus changes."""
    fine, coarse = (
        cv2.GaussianBlur(grey.astype(np.float32), (0, 0), sigma * scale) for sigma in _BAND
    )
    return np.asarray(fine - coarse, np.float32)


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
