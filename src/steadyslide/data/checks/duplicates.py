"""Near-duplicates: slides that show the same tissue, whatever their colour, size or orientation.

An index of keypoints names a few candidates for each slide, and only those are aligned to it.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Sequence
from typing import Any, NamedTuple

import cv2
import numpy as np

from steadyslide.core.geometry import Floats, Pixels
from steadyslide.core.transforms import zoom
from steadyslide.data.tiles.fingerprints import (
    MIRRORED_ORDER,
    Fingerprint,
    band_pass,
    match_keypoints,
    rooted,
)

# Of the smaller slide's tissue. Below this lie fields that were photographed side by side.
DUPLICATE_OVERLAP = 2 / 3

_INDEXED_KEYPOINTS = 64
_NEIGHBOURS = 5
_MIN_VOTES = 3
_CANDIDATES = 4
_MIN_CORRELATION = 0.7  # serial sections of one block reach 0.64
_WINDOW = 11
_MIN_DETAIL = 0.3  # in squared grey levels; glass has less
_MIN_DETAILED_PIXELS = 4 * _WINDOW**2


class Overlap(NamedTuple):
    first: int
    second: int
    share: float  # of the smaller one's tissue that the other shows too


def find_overlaps(groups: Sequence[Hashable], load: Callable[[int], Fingerprint]) -> list[Overlap]:
    """Return the slides of different groups that show the same tissue, each by its number."""
    pairs = sorted(_candidates(groups, load))
    found = (Overlap(a, b, _shared_tissue(load(a), load(b))) for a, b in pairs)
    return [overlap for overlap in found if overlap.share]


def _candidates(
    groups: Sequence[Hashable], load: Callable[[int], Fingerprint]
) -> set[tuple[int, int]]:
    """Let each keypoint vote for the slides that have the keypoints most like it."""
    keys = [_index_keys(load(slide).descriptors) for slide in range(len(groups))]
    owners = np.repeat(np.arange(len(keys)), [len(own) for own in keys])
    if len(owners) <= _NEIGHBOURS:
        return set()
    cv2.setRNGSeed(0)
    # Randomised k-d trees. A search looks at a fixed number of leaves, however large the cohort.
    index = cv2.flann.Index(np.concatenate(keys), {"algorithm": 1, "trees": 2})
    pairs = set()
    for slide, own in enumerate(keys):
        if len(own):
            nearest, distances = index.knnSearch(own, _NEIGHBOURS + 1, params={"checks": 32})
            others = owners[np.asarray(nearest, int)].ravel().tolist()
            # A vote weighs as much as it is nearer than the farthest neighbour, which is chance.
            squares = np.asarray(distances) + 1
            weights = defaultdict(list)
            for other, weight in zip(others, (1 - squares / squares[:, -1:]).flat, strict=True):
                if groups[other] != groups[slide]:
                    weights[other].append(weight)
            totals = Counter({n: sum(w) for n, w in weights.items() if len(w) >= _MIN_VOTES})
            chosen = (other for other, _ in totals.most_common(_CANDIDATES))
            pairs |= {(min(slide, other), max(slide, other)) for other in chosen}
    return pairs


def _index_keys(descriptors: Pixels) -> Floats:
    """Return half-length descriptors that are the same for a mirror image."""
    roots = rooted(descriptors[:_INDEXED_KEYPOINTS])
    return np.ascontiguousarray((roots + roots[:, MIRRORED_ORDER])[:, :64])


def _shared_tissue(first: Fingerprint, second: Fingerprint) -> float:
    aligned = ((moving, match_keypoints(moving, first)) for moving in (second, second.mirrored()))
    shares = [
        _compare(moving.thumbnail, first.thumbnail, transform)
        for moving, transform in aligned
        if transform is not None
    ]
    return max(shares, default=0)


def _compare(moving: Pixels, fixed: Pixels, transform: Any) -> float:
    """Return the share of tissue in common, or 0 unless the fine detail agrees in most places.

    The median of local correlations ignores what unrelated images share: an outline, a scale bar.
    """
    if zoom(transform) > 1:  # compare at the coarser scale
        moving, fixed, transform = fixed, moving, cv2.invertAffineTransform(transform)
    scale, size = zoom(transform), fixed.shape[::-1]
    own, other = band_pass(fixed, 1), band_pass(moving, 1 / scale)
    warped = cv2.warpAffine(other, transform, size)
    is_common = cv2.warpAffine(np.ones_like(moving), transform, size, flags=cv2.INTER_NEAREST) > 0
    energies = _local_mean(own**2), _local_mean(warped**2)
    energy = np.sqrt(np.abs(energies[0] * energies[1]))
    is_judged = is_common & (energy > _MIN_DETAIL)
    if is_judged.sum() < _MIN_DETAILED_PIXELS:
        return 0
    if np.median(_local_mean(own * warped)[is_judged] / energy[is_judged]) < _MIN_CORRELATION:
        return 0
    tissues = energies[0] > _MIN_DETAIL, _local_mean(other**2, 1 / scale) > _MIN_DETAIL
    return min(float(is_judged.sum() / min(tissues[0].sum(), tissues[1].sum() * scale**2)), 1)


def _local_mean(values: Any, scale: float = 1) -> Floats:
    return np.asarray(cv2.blur(values, (round(_WINDOW * scale),) * 2), np.float32)
