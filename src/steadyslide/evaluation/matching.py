"""Pairing what was found with what is true, one to one."""

from typing import Any

import numpy as np
import shapely
from scipy.sparse import csr_array
from scipy.sparse.csgraph import min_weight_full_bipartite_matching
from scipy.spatial import KDTree

from steadyslide.annotations.shapes import Vertices
from steadyslide.geometry import Mask
from steadyslide.inference.outlines import Geometries


def match_points(found: Vertices, confidence: Any, true: Vertices, radius: float) -> Mask:
    """Return which found points are hits.

    The most confident come first, so that at any threshold, the hits above it are as many as
    those points can have.
    """
    count = len(found)
    if not count or not len(true):
        return np.zeros(count, bool)
    near = KDTree(found).sparse_distance_matrix(KDTree(true), radius, output_type="ndarray")
    rank = np.argsort(np.argsort(-confidence, kind="stable")) + 1.0
    # Each point may also take a column of its own, at a higher cost, and stay unmatched.
    rows, columns = np.r_[near["i"], :count], np.r_[near["j"], len(true) : len(true) + count]
    costs = np.r_[rank[near["i"]], np.full(count, count + 1.0)]
    graph = csr_array((costs, (rows.astype(np.int32), columns.astype(np.int32))))
    return np.asarray(min_weight_full_bipartite_matching(graph)[1] < len(true))


def match_outlines(found: Geometries, true: Geometries) -> int:
    """Count the pairs whose overlap is over half their union; no outline can be in two."""
    ours, theirs = shapely.STRtree(true).query(found, predicate="intersects")
    shared = shapely.area(shapely.intersection(found[ours], true[theirs]))
    return int(np.sum(3 * shared > shapely.area(found)[ours] + shapely.area(true)[theirs]))
