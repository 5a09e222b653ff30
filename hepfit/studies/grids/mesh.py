"""The cells between the tested points of a plane, in which values are interpolated."""

import math

import numpy as np
from matplotlib.tri import Triangulation

from hepfit.arrays import Bools, Floats, Ints

# A triangle on the rim bridges a gap if its angle opposite the rim is wider than about 100°,
WIDEST_COSINE = -0.17
# and its edge on the rim is this many times longer than the grid's spacing at both ends.
LONGEST_RIM = 2.0
# Two triangles make a quadrilateral if its diagonals differ in length by less than this factor.
MOST_SKEW = 1.5
# A limit that changes e times more along one diagonal than along the other is a cliff, not noise.
CLIFF = 1.0
# Three halvings draw a curve smoothly. Where the points are many, fewer keep the pieces under this.
HALVINGS, MOST_PIECES = 3, 100_000
# An area of the unit square below which three corners lie on a line.
FLAT = 1e-9

Cell = tuple[int, ...]  # the corners, anticlockwise


def cells_between(points: Floats, heights: Floats, failed: Bools) -> list[Cell]:
    """Join points (n, 2) into triangles and quadrilaterals that span no gap and touch no failure.

    The heights are logarithms of limits.
    """
    delaunay = Triangulation(*points.T)
    kept = delaunay.triangles[~_bridges(points, delaunay.triangles, delaunay.neighbors)]
    return _paired(points, kept[~failed[kept].any(axis=1)], heights)


def subdivided(values: Floats, cells: list[Cell]) -> tuple[Floats, Ints]:
    """Cut the cells into small quadrilaterals, and return the values (n, k) at all their corners.

    Each new corner is the mean of an edge or a cell. That is linear interpolation in a triangle
    and bilinear in a quadrilateral, and so never overshoots.
    """
    groups = [
        np.array([cell for cell in cells if len(cell) == size], dtype=int).reshape(-1, size)
        for size in (3, 4)
    ]
    for _ in range(HALVINGS):
        values, pieces = _halved(values, groups)
        if 4 * len(pieces) > MOST_PIECES:
            break
        groups = [pieces]
    return values, pieces


def _halved(values: Floats, groups: list[Ints]) -> tuple[Floats, Ints]:
    """Make a piece at each corner of each cell, out to the middles of its edges and its centre."""
    corners = np.concatenate([cells.ravel() for cells in groups])
    neighbours = [
        np.concatenate([np.roll(cells, shift, axis=1).ravel() for cells in groups])
        for shift in (-1, 1)
    ]
    edges = np.sort([np.tile(corners, 2), np.concatenate(neighbours)], axis=0)
    ends, numbers = np.unique(edges, axis=1, return_inverse=True)
    after, before = len(values) + numbers.reshape(2, -1)
    sizes = np.concatenate([np.full(len(cells), cells.shape[1]) for cells in groups])
    centres = len(values) + ends.shape[1] + np.arange(len(sizes)).repeat(sizes)
    means = [values[ends].mean(axis=0), *(values[cells].mean(axis=1) for cells in groups)]
    return np.vstack([values, *means]), np.column_stack([corners, after, centres, before])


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


def _paired(points: Floats, triangles: Ints, heights: Floats) -> list[Cell]:
    """Join pairs of triangles, the most nearly rectangular first.

    In a rectangle either diagonal is arbitrary, and would put spikes in a contour that passes
    close to the corners. But a cliff that runs along a diagonal would come out wavy, so there the
    pair is divided along the cliff.
    """
    xy, z = points.tolist(), heights.tolist()
    # The corner to the left of each directed edge, for the triangles that are still single.
    left = {(t[j - 2], t[j - 1]): t[j] for t in triangles.tolist() for j in range(3)}

    def area(a: int, b: int, c: int) -> float:
        (x, y), (u, v) = ((xy[k][0] - xy[a][0], xy[k][1] - xy[a][1]) for k in (b, c))
        return float(x * v - y * u)

    def skew(a: int, b: int, c: int, d: int) -> float:
        return abs(math.log(math.dist(xy[c], xy[d]) / math.dist(xy[a], xy[b])))

    pairs = [(a, b, c, left[b, a]) for (a, b), c in left.items() if a < b and (b, a) in left]
    cells: list[Cell] = []
    for a, b, c, d in sorted(pairs, key=lambda pair: skew(*pair)):
        single, convex = (a, b) in left and (b, a) in left, min(area(a, d, c), area(b, c, d)) > FLAT
        if not (single and convex and skew(a, b, c, d) < math.log(MOST_SKEW)):
            continue
        for edge in ((a, b), (b, c), (c, a), (b, a), (a, d), (d, b)):
            del left[edge]
        steeper = abs(z[a] - z[b]) - abs(z[c] - z[d])
        if steeper > CLIFF:
            cells += [(a, d, c), (b, c, d)]
        elif steeper < -CLIFF:
            cells += [(a, b, c), (b, a, d)]
        else:
            cells.append((a, d, b, c))
    return cells + [(a, b, c) for (a, b), c in left.items() if a < b and a < c]
