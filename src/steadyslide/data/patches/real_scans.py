"""What unlabelled scans add to a batch: aligned pairs, and their colours for labelled patches."""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
from numpy.random import Generator

from steadyslide.core.geometry import Pixels
from steadyslide.data.patches.examples import Examples, turned

_SCALE_JITTER = 0.3  # a few sections would otherwise be learnt by heart
_BLACK = 12  # keeps the logarithm of dark pixels in bounds
_LOG = np.log(np.arange(256, dtype=np.float32) + _BLACK)
_LEAST_VARIANCE = 1e-4


class RealScans:
    def __init__(self, examples: Examples, sections: Sequence[Sequence[Path]]) -> None:
        """`sections` lists, for each, the files of fields of its rescans."""
        self._examples = examples
        fields = [{path: len(np.load(path, "r")) for path in own} for own in sections]
        # A large section counts for more than a small one, but not for all.
        weights = {
            path: math.sqrt(count) / len(own) for own in fields for path, count in own.items()
        }
        self._paths = [path for path, weight in weights.items() if weight]
        self._shares = np.array([weights[path] for path in self._paths]) / sum(weights.values())
        self.has_pairs = bool(self._paths)
        self.has_colours = self.has_pairs or len(examples.from_unlabelled_slides) > 0

    def pair(self, rng: Generator) -> list[Pixels]:
        """Return one patch of glass as two scanners saw it, in either order."""
        fields = np.load(self._paths[rng.choice(len(self._paths), p=self._shares)], "r")
        layout, scans = self._examples.layout, fields[rng.integers(len(fields))]
        zoom = layout.zoom * math.exp(rng.uniform(-_SCALE_JITTER, _SCALE_JITTER))
        side = min(round(layout.side * zoom), scans.shape[1])
        (x, y), turn = rng.integers(scans.shape[1] - side + 1, size=2), int(rng.integers(8))
        method = cv2.INTER_AREA if side > layout.side else cv2.INTER_CUBIC
        crops = (scans[scan, y : y + side, x : x + side] for scan in rng.permutation(2))
        patches: Any = (cv2.resize(one, (layout.side,) * 2, interpolation=method) for one in crops)
        return [turned(one, turn) for one in patches]

    def recoloured(self, rng: Generator, patch: Pixels) -> Pixels:
        """Return the patch in the colours of some unlabelled scan."""
        lone = self._examples.from_unlabelled_slides
        if self.has_pairs and not (len(lone) and rng.random() < 0.5):
            return transfer_colours(patch, self.pair(rng)[0])
        return transfer_colours(patch, self._examples.whole(rng.choice(lone))[0])


def transfer_colours(image: Pixels, like: Pixels) -> Pixels:
    """Give an image the mean and covariance of another's logarithms."""
    (mean, spread), (wanted_mean, wanted_spread) = _colours(image), _colours(like)
    matrix = wanted_spread @ np.linalg.inv(spread)
    moved = cv2.transform(cv2.LUT(image, _LOG), np.c_[matrix, wanted_mean - matrix @ mean])
    return np.asarray(np.exp(moved.clip(_LOG[0], _LOG[-1])) - _BLACK).round().astype(np.uint8)


def _colours(image: Pixels) -> tuple[Any, Any]:
    """Return the mean, and the square root of the covariance."""
    values = _LOG[image[::2, ::2].reshape(-1, 3)]
    variances, axes = np.linalg.eigh(np.cov(values.T) + _LEAST_VARIANCE * np.eye(3))
    return values.mean(0), axes * np.sqrt(variances) @ axes.T
