"""Round the corners of an exclusion contour, without moving it past any tested point.

The line is cut into short steps. Each vertex then relaxes towards its neighbours, inside a disc
about its first place that holds no tested point. So every point stays on its side.
"""

from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from hepfit.arrays import Floats

# In units of the grid's spacing: a step, the length that is smoothed over, and the largest move.
STEP, LENGTH, FARTHEST = 1 / 20, 0.5, 0.25
# The share of its distance from the nearest point that a vertex may move: an island keeps a size.
NEARER = 0.6
# On axes of length 1, shorter steps than this cannot be seen, and closer vertices are the same.
SHORTEST_STEP, SAME = 1e-3, 1e-9

Complexes = NDArray[np.complex128]  # places in the plane


class Smoother:
    """Smooths lines among the tested `points` (n, 2), on axes of length 1."""

    def __init__(self, points: Floats) -> None:
        self.points = _complex(points)
        nearest = [np.partition(abs(self.points - point), 1)[1] for point in self.points]
        self.spacing = float(np.median(nearest))
        self.step = max(STEP * self.spacing, SHORTEST_STEP)

    def line(self, corners: Floats) -> Floats:
        """Smooth a line. Its ends stay, unless it is closed."""
        path = _complex(corners)
        is_closed = abs(path[0] - path[-1]) < SAME
        start = self._in_steps(path)
        distance = self._distance(start)
        room = np.minimum(NEARER * distance, distance - 2 * self.step)
        room = room.clip(0, FARTHEST * self.spacing)
        if not is_closed:
            room[[0, -1]] = 0.0
        path = start
        # A round spreads a vertex by half a step squared.
        for _ in range(round(2 * (LENGTH * self.spacing / self.step) ** 2)):
            around = np.r_[path[-2], path, path[1]]
            moves = (around[:-2] + 2 * path + around[2:]) / 4 - start
            path = start + moves * np.minimum(1, room / np.maximum(abs(moves), SAME))
        return np.column_stack([path.real, path.imag])

    def outline(self, corners: Floats, lines: list[Floats]) -> Floats:
        """Smooth the parts of a closed outline that follow `lines`. The rest is the grid's rim."""
        path = _complex(corners[:-1])
        is_inner = np.zeros(len(path), dtype=bool)
        for line in lines:
            is_closed = np.allclose(line[0], line[-1], rtol=0, atol=SAME)
            for vertex in _complex(line if is_closed else line[1:-1]):
                is_inner |= abs(path - vertex) < SAME
        if is_inner.all():
            return self.line(corners)
        fixed = np.flatnonzero(~is_inner)
        twice = np.tile(corners[:-1], (2, 1))
        runs = (twice[a : b + 1] for a, b in pairwise([*fixed, fixed[0] + len(path)]))
        return np.vstack([self.line(run) if len(run) > 2 else run for run in runs])

    def _in_steps(self, path: Complexes) -> Complexes:
        """Return even steps along a path, and those corners that lie close to a point."""
        along = np.r_[0, abs(np.diff(path)).cumsum()]
        even = np.linspace(0, along[-1], int(along[-1] / self.step) + 3)
        places = np.union1d(even, along[self._distance(path) < 2 * self.step])
        return np.asarray(np.interp(places, along, path))

    def _distance(self, path: Complexes) -> Floats:
        distance = np.full(len(path), np.inf)
        for point in self.points:
            distance = np.minimum(distance, abs(path - point))
        return distance


def _complex(places: Floats) -> Complexes:
    return np.asarray(places @ [1, 1j], dtype=complex)
