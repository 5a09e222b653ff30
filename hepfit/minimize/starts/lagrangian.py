"""A cheap test of whether a minimum is the global one.

The Poisson terms are convex in the rates, so −ln L lies above its tangent in them. But for a
constant, that tangent is the Lagrangian Σ (1 − n/ν̂) ν(θ) + constraints(θ). A minimum that also
minimises the Lagrangian is therefore global, and only a move that lowers it is worth a restart.
"""

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.model.likelihood import Point

# Each α is moved alone to these values. They are closest within ±1, where an interpolation turns.
GRID = np.array([-4.5, -3, -2, -1.4, -1, -0.7, -0.4, -0.15, 0.15, 0.4, 0.7, 1, 1.4, 2, 3, 4.5])


def constraint_changes(point: Point) -> Floats:
    """Return the change in each α's constraint along GRID, taken as a parabola: (α, GRID, R)."""
    alphas = point.likelihood.kernel.alphas
    alpha, slope = point.theta[alphas], point.penalty_slope[alphas]
    curvature = point.penalty_curvature[alphas]
    powers = [alpha * (alpha * curvature / 2 - slope), slope - alpha * curvature, curvature / 2]
    changes: Floats = np.vander(GRID, len(powers), increasing=True) @ np.stack(powers, axis=1)
    return changes


def best_of_each_row(row: Ints, merit: Floats, most: int) -> Ints:
    """Return the positions of the `most` entries of highest merit in each row."""
    order = np.lexsort((-merit, row))
    rank = np.arange(len(order)) - row[order].searchsorted(row[order])
    return order[rank < most]
