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
from hepfit.model.rates import Rates

# A fit ends on a bound, or within its tolerance of it.
VANISHED = 1e-9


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
    factor, row = vanished(likelihood, minima)[:, rows].nonzero()
    if not len(row):
        return row, minima.take(row).restart()
    rows = rows[row]
    hidden = minima.take(rows)
    point = hidden.point(likelihood)
    alphas, costs = likelihood.kernel.alphas, constraint_changes(point)
    lower, upper = hidden.lower[alphas, None], hidden.upper[alphas, None]
    downhill = (_factor_slopes(point, factor) < 0) & (lower < upper)

    offers = []
    for outwards in (np.flatnonzero(GRID > 0), np.flatnonzero(GRID < 0)[::-1]):
        # No constraint of a lower minimum costs more than all of this one. The grid is coarse, so
        # the first point past that is tried too.
        affordable = np.ones_like(downhill[:, outwards])
        affordable[:, 1:] = costs[:, outwards[:-1]] < hidden.value
        usable = downhill[:, outwards] & affordable
        alpha, pair = np.nonzero(usable.any(axis=1))
        usable = usable[alpha, :, pair]
        nearest, farthest = (
            outwards[usable.argmax(axis=1)],
            outwards[-1 - usable[:, ::-1].argmax(axis=1)],
        )
        offers.append((alpha, pair, GRID[farthest], costs[alpha, nearest, pair]))
    alpha, pair, target, cost = map(np.concatenate, zip(*offers, strict=True))

    best = best_of_each_row(rows[pair], -cost, most)
    fits, held = (
        hidden.take(pair[best]).restart(),
        (alphas.start + alpha[best], np.arange(len(best))),
    )
    value = target[best].clip(fits.lower[held], fits.upper[held])
    fits.theta[held] = fits.lower[held] = fits.upper[held] = value
    return rows[pair[best]], fits


def _factor_slopes(point: Point, factor: Ints) -> Floats:
    """Return the Lagrangian's slope in each row's `factor`, as each α goes along GRID."""
    theta = point.theta.copy()
    theta[factor, np.arange(len(factor))] = 1.0
    without, restored = point.rates, Rates(point.likelihood.kernel, theta)
    multipliers = 1 - point.ratio
    here = column_dot(multipliers, restored.total - without.total)
    changes = restored.finite_changes(multipliers, GRID) - without.finite_changes(multipliers, GRID)
    return here + changes
