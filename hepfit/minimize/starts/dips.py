"""Starts in the other dips along a parameter with which the rates rise and fall."""

from collections.abc import Iterator

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.minimize.problems import Minima
from hepfit.minimize.starts import Starts
from hepfit.model.likelihood import Likelihood, Point

# Such a parameter has no natural scale. It is scanned at five values a decade, at distances from
# its present value of 0.1% and more, and evenly between its bounds.
SIZES = np.logspace(-8, 8, 81)
RELATIVE_DISTANCES = np.logspace(-3, 0, 13)[:-1]
SHARES_OF_RANGE = np.linspace(0, 1, 33)
# A polynomial of an effective field theory has no more other dips than this.
MOST_DIPS = 3
# Values of −ln L that differ by less than this are level.
LEVEL = 1e-9
# A dip this close to the minimum, relatively or absolutely, is the minimum itself.
SAME_PLACE = 1e-4, 1e-7


def trial_values(now: Floats, lower: Floats, upper: Floats) -> Floats:
    """Return rising values for each row: of every size, near `now`, and across the bounds."""
    sizes = np.outer(np.concatenate([-SIZES, [0.0], SIZES]), np.ones(len(now)))
    near = np.outer(1 + np.concatenate([-RELATIVE_DISTANCES, [0.0], RELATIVE_DISTANCES]), now)
    first, last = lower.clip(-SIZES[-1], now), upper.clip(now, SIZES[-1])
    across = first + np.outer(SHARES_OF_RANGE, last - first)
    return np.sort(np.concatenate([sizes, near, across]).clip(lower, upper), axis=0)


def dip_starts(likelihood: Likelihood, minima: Minima, rows: Ints) -> Iterator[Starts]:
    """Yield starts in the deepest dips that each such parameter meets when it is moved alone."""
    for index in likelihood.kernel.non_monotonic:
        moving = rows[minima.lower[index, rows] < minima.upper[index, rows]]
        now = minima.theta[index, moving]
        trials = trial_values(now, minima.lower[index, moving], minima.upper[index, moving])
        values = _scan(likelihood, minima.take(moving), index, trials)
        beside = np.pad(values, [(1, 1), (0, 0)], constant_values=np.inf)
        is_dip = (values < beside[:-2] - LEVEL) & (values <= beside[2:] + LEVEL)
        depths = np.where(is_dip & ~np.isclose(trials, now, *SAME_PLACE), values, np.inf)
        deepest = depths.argsort(axis=0)[:MOST_DIPS]
        rank, row = np.isfinite(np.take_along_axis(depths, deepest, axis=0)).nonzero()
        theta = minima.theta[:, moving[row]]
        theta[index] = trials[deepest[rank, row], row]
        yield Starts(moving[row], theta)


def _scan(likelihood: Likelihood, minima: Minima, index: int, trials: Floats) -> Floats:
    """Return −ln L with one parameter moved to each of `trials`, or ∞ where it has no value."""
    values, places = np.empty(trials.shape), np.argwhere(np.ones(trials.shape, dtype=bool))
    for first in range(0, len(places), size := likelihood.kernel.batch_size):
        trial, row = places[first : first + size].T
        theta = minima.theta[:, row]
        theta[index] = trials[trial, row]
        point = Point(likelihood, theta, minima.barrier[:, row], minima.auxiliary[:, row])
        values[trial, row] = point.value
    return np.where(np.isnan(values), np.inf, values)
