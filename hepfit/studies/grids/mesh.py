"""The triangles between the tested points of a plane."""

import math

import numpy as np
from matplotlib.tri import Triangulation

from hepfit.arrays import Bools, Floats, Ints

# A triangle on the rim bridges a gap if its angle opposite the rim is wider than about 100°,
WIDEST_COSINE = -0.17
# and its edge on the rim is this many times longer than the grid's spacing at both ends.
LONGEST_RIM = 2.0
# To follow a contour, an edge may be this many times longer than the one that it replaces.
LONGEST_FLIP = 1.5


def triangulate(points: Floats, heights: Floats) -> Triangulation | None:
    """Join points (n, 2) into triangles that span no gap, and follow the heights' contours.

    The heights are logarithms of limits. No triangle is kept that has a NaN at a corner.
    """
    delaunay = Triangulation(*points.T)
    kept = delaunay.triangles[~_bridges(points, delaunay.triangles, delaunay.neighbors)]
    kept = kept[~np.isnan(heights[kept]).any(axis=1)]
    return (
        Triangulation(delaunay.x, delaunay.y, _aligned(points, kept, heights))
        if len(kept)
        else None
    )


def _bridges(points: Floats, triangles: Ints, neighbours: Ints) -> Bools:
    """Peel off the rim those triangles that span a bay, in which nothing was tested."""
    # Edge j of a triangle runs from its corner j to its corner j + 1.
    starts, ends, opposite = (np.roll(triangles, -shift, axis=1) for shift in range(3))
    first, second = points[starts] - points[opposite], points[ends] - points[opposite]
    lengths = [np.linalg.norm(side, axis=2) for side in (first, second, first - second)]
    cosines = (first * second).sum(axis=2) / lengths[0] / lengths[1]
    third = min(3, len(points) - 1)
    spacing = np.array([np.partition(np.hypot(*(points - x).T), third)[third] for x in points])
    long = lengths[2] > LONGEST_RIM * np.maximum(spacing[starts], spacing[ends])
    peeled = np.zeros(len(triangles), dtype=bool)
    while True:
        rim = ((neighbours < 0) | peeled[neighbours]) & ~peeled[:, None]
        # A corner that is on the rim already would be cut off.
        wide = rim & long & (cosines < WIDEST_COSINE) & ~np.isin(opposite, triangles[rim])
        if not wide.any():
            return peeled
        peeled[np.where(wide, cosines, 0.0).min(axis=1).argmin()] = True


def _aligned(points: Floats, triangles: Ints, heights: Floats) -> list[tuple[int, int, int]]:
    """Divide each pair of triangles along the diagonal on which the heights change less.

    Across the other one, a steep and straight contour would come out as a saw's teeth.
    """
    xy, z = points.tolist(), heights.tolist()
    # The corner to the left of each directed edge.
    left = {(t[j - 2], t[j - 1]): t[j] for t in triangles.tolist() for j in range(3)}

    def area(a: int, b: int, c: int) -> float:
        (x, y), (u, v) = ((xy[k][0] - xy[a][0], xy[k][1] - xy[a][1]) for k in (b, c))
        return float(x * v - y * u)

    for a, b in [edge for edge in left if edge[0] < edge[1]]:
        if (c := left.get((a, b))) is None or (d := left.get((b, a))) is None:
            continue
        gain = abs(z[a] - z[b]) - abs(z[c] - z[d])
        # A longer edge has to earn its place, or noise would make thin triangles.
        cost = max(math.log(math.dist(xy[c], xy[d]) / math.dist(xy[a], xy[b])), 0.0)
        if (
            gain > cost
            and cost < math.log(LONGEST_FLIP)
            and min(area(a, d, c), area(b, c, d)) > 1e-9
        ):
            del left[a, b], left[b, a]
            left |= {(a, d): c, (d, c): a, (c, a): d, (b, c): d, (c, d): b, (d, b): c}
    return [(a, b, c) for (a, b), c in left.items() if a < b and a < c]
