"""Outlines that were drawn in several strokes of the pen."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from steadyslide.core.geometry import Points

_JOIN_DISTANCE_PX = 30  # as in ASAP's importer


def join_strokes(strokes: Sequence[Points]) -> Iterator[tuple[list[int], Points]]:
    """Yield each outline with the strokes that it is made of.

    Strokes are joined only where their ends meet all the way round; any other stays by itself.
    """
    meets, joined = _meeting_ends(strokes), set()
    for first, stroke in enumerate(strokes):
        if first in joined:
            continue
        # End 2i is the start of stroke i, and end 2i + 1 its finish.
        entries = [2 * first]
        while (entry := meets.pop(entries[-1] ^ 1, None)) not in (None, 2 * first):
            entries.append(entry)
        if entry is None:
            yield [first], stroke
        else:
            members = [entry // 2 for entry in entries]
            joined.update(members)
            yield members, np.concatenate([strokes[e // 2][:: -1 if e % 2 else 1] for e in entries])


def _meeting_ends(strokes: Sequence[Points]) -> dict[int, int]:
    """Pair the ends of open strokes that are each other's nearest, and near."""
    ends = [
        2 * index + side
        for index, stroke in enumerate(strokes)
        if math.dist(stroke[0], stroke[-1]) > _JOIN_DISTANCE_PX
        for side in (0, 1)
    ]
    if len(ends) < 4:
        return {}
    from scipy.spatial import KDTree

    places = np.array([strokes[end // 2][-(end % 2)] for end in ends])
    distances, near = KDTree(places).query(places, 2)
    # Where two ends coincide, an end need not be its own first neighbour.
    nearest = np.where(near[:, 0] == np.arange(len(ends)), near[:, 1], near[:, 0])
    return {
        ends[index]: ends[other]
        for index, other in enumerate(nearest)
        if nearest[other] == index and distances[index, 1] <= _JOIN_DISTANCE_PX
    }
