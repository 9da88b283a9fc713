"""Pairing what was found with what is true, one to one.

SciPy is imported where it is used, since `segment` loads every task and would wait 0.15 s for it.
"""

from typing import Any

import numpy as np
import shapely

from steadyslide.core.geometry import Mask, Points
from steadyslide.core.outlines import Geometries

_CLUSTERS_AT_ONCE = 1000


def match_points(found: Points, confidence: Any, true: Points, radius: float) -> Mask:
    """Return which found points are hits.

    The most confident come first, so that at any threshold, the hits above it are as many as
    those points can have.
    """
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import connected_components
    from scipy.spatial import KDTree

    hits = np.zeros(len(found), bool)
    if not len(found) or not len(true):
        return hits
    near = KDTree(found).sparse_distance_matrix(KDTree(true), radius, output_type="ndarray")
    ours, theirs, size = near["i"], near["j"], len(found) + len(true)
    links = csr_array((np.ones(len(near)), (ours, len(found) + theirs)), (size, size))
    # Matching takes quadratic time, so clusters that are independent go in batches.
    batches = connected_components(links, directed=False)[1][ours] // _CLUSTERS_AT_ONCE
    order = np.argsort(batches, kind="stable")
    for pairs in np.split(order, np.flatnonzero(np.diff(batches[order])) + 1) if len(near) else ():
        points, rows = np.unique(ours[pairs], return_inverse=True)
        columns = np.unique(theirs[pairs], return_inverse=True)[1]
        hits[points] = _matched(rows, columns, confidence[points])
    return hits


def _matched(rows: Any, columns: Any, confidence: Any) -> Mask:
    from scipy.sparse import csr_array
    from scipy.sparse.csgraph import min_weight_full_bipartite_matching

    count, true = len(confidence), columns.max() + 1
    rank = np.argsort(np.argsort(-confidence, kind="stable")) + 1.0
    # Each point may also take a column of its own, at a higher cost, and stay unmatched.
    costs = np.r_[rank[rows], np.full(count, count + 1.0)]
    places = (
        np.r_[rows, :count].astype(np.int32),
        np.r_[columns, true : true + count].astype(np.int32),
    )
    return np.asarray(min_weight_full_bipartite_matching(csr_array((costs, places)))[1] < true)


def match_outlines(found: Geometries, true: Geometries) -> int:
    """Count the pairs whose overlap is over half their union; no outline can be in two."""
    ours, theirs = shapely.STRtree(true).query(found, predicate="intersects")
    shared = shapely.area(shapely.intersection(found[ours], true[theirs]))
    return int(np.sum(3 * shared > shapely.area(found)[ours] + shapely.area(true)[theirs]))
