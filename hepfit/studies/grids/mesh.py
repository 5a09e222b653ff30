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
# To follow a cliff, an edge may grow this many times longer. More would cut a curve's corners.
LONGEST_FLIP = 2.0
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
    triangles = _Triangles(points, kept[~failed[kept].any(axis=1)], heights)
    triangles.follow_cliffs()
    return triangles.take_cells()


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


class _Triangles:
    """Triangles, as the corner to the left of each directed edge.

    The two that share an edge (a, b) have the corners a, d, b and c, anticlockwise.
    """

    def __init__(self, points: Floats, triangles: Ints, heights: Floats) -> None:
        self.places, self.heights = points.tolist(), heights.tolist()
        self.left = {(t[j - 2], t[j - 1]): t[j] for t in triangles.tolist() for j in range(3)}

    def follow_cliffs(self) -> None:
        """Exchange an edge that crosses a cliff for the diagonal that runs along it.

        Otherwise the steep and straight edge of an exclusion would come out wavy.
        """
        longest = {edge: LONGEST_FLIP * self._length(*edge) for edge in self.left}
        waiting = [edge for edge in self.left if edge[0] < edge[1]]
        while waiting:
            a, b = waiting.pop()
            if not self._is_inside_convex_pair(a, b):
                continue
            c, d = self.left[a, b], self.left[b, a]
            if self._gain(a, b) > CLIFF and self._length(c, d) < longest[a, b]:
                del self.left[a, b], self.left[b, a]
                self.left |= {(a, d): c, (d, c): a, (c, a): d, (b, c): d, (c, d): b, (d, b): c}
                longest[c, d] = longest[d, c] = longest[a, b]
                waiting += [(a, d), (d, b), (b, c), (c, a)]

    def take_cells(self) -> list[Cell]:
        """Join pairs into quadrilaterals, the most nearly rectangular first, but not at a cliff.

        In a rectangle either diagonal is arbitrary, and would put spikes in a contour that passes
        close to the corners.
        """
        cells: list[Cell] = []
        inner = [(a, b) for a, b in self.left if a < b and self._is_inside_convex_pair(a, b)]
        for skew, a, b in sorted((self._skew(a, b), a, b) for a, b in inner):
            if skew < MOST_SKEW and (a, b) in self.left and (b, a) in self.left:
                c, d = self.left[a, b], self.left[b, a]
                at_cliff = self._gain(a, b) < -CLIFF
                cells += [(a, b, c), (b, a, d)] if at_cliff else [(a, d, b, c)]
                for edge in ((a, b), (b, c), (c, a), (b, a), (a, d), (d, b)):
                    del self.left[edge]
        return cells + [(a, b, c) for (a, b), c in self.left.items() if a < b and a < c]

    def _is_inside_convex_pair(self, a: int, b: int) -> bool:
        if (c := self.left.get((a, b))) is None or (d := self.left.get((b, a))) is None:
            return False
        return min(self._area(a, d, c), self._area(b, c, d)) > FLAT

    def _gain(self, a: int, b: int) -> float:
        """Return how much less the heights change along the other diagonal."""
        z = self.heights
        return float(abs(z[a] - z[b]) - abs(z[self.left[a, b]] - z[self.left[b, a]]))

    def _skew(self, a: int, b: int) -> float:
        """Return the ratio of the longer diagonal to the shorter."""
        lengths = self._length(a, b), self._length(self.left[a, b], self.left[b, a])
        return max(lengths) / min(lengths)

    def _length(self, a: int, b: int) -> float:
        return math.dist(self.places[a], self.places[b])

    def _area(self, a: int, b: int, c: int) -> float:
        (x, y), (u, v), (p, q) = (self.places[corner] for corner in (a, b, c))
        return float((u - x) * (q - y) - (v - y) * (p - x)) / 2
