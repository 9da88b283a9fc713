"""A polygon with holes as one outline, for formats that have no holes."""

import numpy as np
import shapely
from numpy.typing import NDArray

from steadyslide.core.geometry import Points


def keyhole_outline(polygon: shapely.Polygon) -> Points:
    """Return an outline that goes to each hole along a cut of no width, around it, and back."""
    if not shapely.get_num_interior_rings(polygon):
        return shapely.get_coordinates(polygon)[:-1]
    # Holes run against the shell, so that they stay empty under either fill rule.
    oriented = shapely.get_rings(shapely.orient_polygons(polygon))
    rings = [_from_top(shapely.get_coordinates(ring)[:-1]) for ring in oriented]
    vertices = np.concatenate(rings)
    starts = np.cumsum([0, *map(len, rings)]).tolist()
    detours: dict[int, list[int]] = {}
    for hole, anchor in enumerate(_anchors(vertices, np.array(starts[1:-1])).tolist(), 1):
        detours.setdefault(anchor, []).append(hole)

    route: list[int] = []
    ahead = list(reversed(range(starts[1])))
    while ahead:
        route.append(vertex := ahead.pop())
        for hole in detours.pop(vertex, ()):
            ahead += [vertex, starts[hole], *reversed(range(starts[hole], starts[hole + 1]))]
    return vertices[route]


def _from_top(ring: Points) -> Points:
    return np.roll(ring, -np.lexsort(ring.T)[0], axis=0)


def _anchors(vertices: Points, tops: NDArray[np.intp]) -> NDArray[np.intp]:
    """Return the nearest vertex above each hole's top. Cuts only go up, so all reach the shell."""
    from scipy.spatial import KDTree

    tree, rank = KDTree(vertices), np.argsort(np.lexsort(vertices.T))
    anchors, pending, neighbours = np.zeros_like(tops), np.arange(len(tops)), 4
    while len(pending):
        neighbours = min(4 * neighbours, len(vertices))
        _, near = tree.query(vertices[tops[pending]], neighbours)
        above = rank[near] < rank[tops[pending], None]
        anchors[pending] = near[np.arange(len(near)), above.argmax(axis=1)]
        pending = pending[~above.any(axis=1)]
    return anchors
