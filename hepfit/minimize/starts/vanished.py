"""Starts behind a factor that a fit has driven to 0.

Such a factor hides its samples, so the α that shape them have no slope to follow and stay where
they are. Yet at another α the data may want those samples back: it may give them the shape of an
excess, or turn them negative in a deficit. No move of one parameter shows that, so the Lagrangian
is tested on pairs of a vanished factor and an α.
"""

import numpy as np

from hepfit.arrays import Bools, Floats, Ints, column_dot
from hepfit.minimize.problems import Fits, Minima
from hepfit.minimize.starts.lagrangian import GRID, best_of_each_row, constraint_changes
from hepfit.model.likelihood import Likelihood, Point

# A fit ends on a bound, or within its tolerance of it.
VANISHED = 1e-9
# The places in GRID on each side of 0, going outwards.
RIGHT, LEFT = np.flatnonzero(GRID > 0), np.flatnonzero(GRID < 0)[::-1]


def vanished(likelihood: Likelihood, minima: Minima) -> Bools:
    """Return the floating factors that are 0, as (parameters, R)."""
    scales, found = likelihood.kernel.scales, np.zeros(minima.theta.shape, dtype=bool)
    floating = minima.lower[scales] < minima.upper[scales]
    found[scales] = floating & (abs(minima.theta[scales]) < VANISHED)
    return found


def revealing_fits(
    likelihood: Likelihood, minima: Minima, rows: Ints, most: int
) -> tuple[Ints, Fits]:
    """Return some of `rows`, up to `most` times each, with a fit that brings a factor back.

    Each fit holds one α at a value where the factor's slope is downhill. Were that α free at once,
    its constraint would pull it back before the factor had grown. Its result is the new start.
    """
    lost = vanished(likelihood, minima)[:, rows]
    rows, lost = rows[lost.any(axis=0)], lost[:, lost.any(axis=0)]
    minima = minima.take(rows)
    if not len(rows):
        return rows, minima.restart()
    alphas, point = likelihood.kernel.alphas, minima.point(likelihood)
    floating = minima.lower[alphas, None] < minima.upper[alphas, None]
    downhill, costs = _downhill(point, lost) & floating, constraint_changes(point)
    sides = [_offers(downhill, costs, minima.value, outwards) for outwards in (RIGHT, LEFT)]
    alpha, row, target, cost = map(np.concatenate, zip(*sides, strict=True))

    best = best_of_each_row(row, -cost, most)
    fits, held = (
        minima.take(row[best]).restart(),
        (alphas.start + alpha[best], np.arange(len(best))),
    )
    value = target[best].clip(fits.lower[held], fits.upper[held])
    fits.theta[held] = fits.lower[held] = fits.upper[held] = value
    return rows[row[best]], fits


def _downhill(point: Point, lost: Bools) -> Bools:
    """Return where the Lagrangian falls as any lost factor grows, as (α, GRID, R)."""
    row, factor = lost.T.nonzero()
    theta, multipliers = point.theta[:, row], 1 - point.ratio
    theta[factor, np.arange(len(row))] = 1.0
    # The rates are linear in a factor, so its slope is the difference between 1 and 0.
    without, restored = point.rates, point.likelihood.rates(theta)
    slopes = restored.finite_changes(multipliers[:, row], GRID)
    slopes -= without.finite_changes(multipliers, GRID)[..., row]
    slopes += column_dot(multipliers[:, row], restored.total - without.total[:, row])
    first_of_each_row = np.unique_all(row).indices
    found: Bools = np.logical_or.reduceat(slopes < 0, first_of_each_row, axis=-1)
    return found


def _offers(
    downhill: Bools, costs: Floats, value: Floats, outwards: Ints
) -> tuple[Ints, Ints, Floats, Floats]:
    """Return the α and rows that are downhill on one side, a value to hold, and the least cost.

    The value is the farthest one, from which a released α slides into any minimum on that side.
    """
    # No constraint of a lower minimum costs more than all of this one. The grid is coarse, so the
    # first point past that is tried too.
    usable = downhill[:, outwards]
    usable[:, 1:] &= costs[:, outwards[:-1]] < value
    alpha, row = np.nonzero(usable.any(axis=1))
    usable = usable[alpha, :, row]
    nearest, farthest = (
        outwards[usable.argmax(axis=1)],
        outwards[-1 - usable[:, ::-1].argmax(axis=1)],
    )
    return alpha, row, GRID[farthest], costs[alpha, nearest, row]
