"""Starts in the other dips along a parameter with which the rates rise and fall."""

from collections.abc import Iterator

import numpy as np

from hepfit.arrays import Bools, Floats, Ints, column_dot
from hepfit.minimize.problems import Minima
from hepfit.minimize.starts import Starts
from hepfit.model.likelihood import Likelihood, Point, Turn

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
# A bin that is nearly empty is no more telling than one with a single event.
LEAST_VARIANCE = 1.0


def trial_values(now: Floats, lower: Floats, upper: Floats) -> Floats:
    """Return rising values for each row: of every size, near `now`, and across the bounds."""
    sizes = np.outer(np.concatenate([-SIZES, [0.0], SIZES]), np.ones(len(now)))
    near = np.outer(1 + np.concatenate([-RELATIVE_DISTANCES, [0.0], RELATIVE_DISTANCES]), now)
    first, last = lower.clip(-SIZES[-1], now), upper.clip(now, SIZES[-1])
    across = first + np.outer(SHARES_OF_RANGE, last - first)
    return np.sort(np.concatenate([sizes, near, across]).clip(lower, upper), axis=0)


def dip_starts(
    likelihood: Likelihood, minima: Minima, rows: Ints, thorough: bool
) -> Iterator[Starts]:
    """Yield starts in the deepest dips that each such parameter meets when it is moved alone.

    Unless it is to be `thorough`, the dip of a quadratic is worked out rather than scanned for.
    """
    if not likelihood.turns:
        return
    minima, point = minima.take(rows), None
    for index, turn in likelihood.turns.items():
        if not len(moving := _may_turn(minima, index, turn).nonzero()[0]):
            continue
        if turn.quadratic and not thorough:
            point = point or minima.point(likelihood)
            values = _other_dip(point, index).clip(minima.lower[index], minima.upper[index])
            found = moving[np.isfinite(values[moving])]
            found = found[~np.isclose(values[found], minima.theta[index, found], *SAME_PLACE)]
            values = values[found]
        else:
            which, values = _scanned_dips(likelihood, minima.take(moving), index)
            found = moving[which]
        theta = minima.theta[:, found]
        theta[index] = values
        yield Starts(rows[found], theta)


def _may_turn(minima: Minima, index: int, turn: Turn) -> Bools:
    """Return the rows in which a parameter floats, and can have another dip within the bounds."""
    floating: Bools = minima.lower[index] < minima.upper[index]
    if turn.unless_positive is None:
        return floating
    suspect = (minima.lower[list(turn.unless_positive)] < 0).any(axis=0)
    if turn.flat_at_zero:
        suspect |= minima.theta[index] == 0
    return np.asarray(floating & suspect)


def _other_dip(point: Point, index: int) -> Floats:
    """Return where a parameter's other dip is, or NaN, if the rates are ν + ν₁t + ν₂t² along it.

    With Gaussian bins −ln L rises by at² + bt³ + ct⁴, whose slope has two roots besides t = 0.
    """
    step = np.zeros(point.theta.shape)
    size = step[index] = np.maximum(abs(point.theta[index]), 1.0)  # the unit of t
    first = point.rates.jacobian.push_forward(step)
    second = point.likelihood.rates(point.theta + step).total - point.rates.total - first
    weight = 1 / np.maximum(point.positive_rates, LEAST_VARIANCE)
    a = column_dot(1 - point.ratio, second) + column_dot(weight * first, first) / 2
    a += point.penalty_curvature[index] * size**2 / 2
    b, c = column_dot(weight * first, second), column_dot(weight * second, second) / 2
    # Where the slope is 0 by symmetry, a bound may leave only the upper side.
    side = np.where(b > 0, -1.0, 1.0)
    further = (side * np.sqrt(9 * b**2 - 32 * a * c) - 3 * b) / (8 * c)
    result: Floats = point.theta[index] + size * further
    return result


def _scanned_dips(likelihood: Likelihood, minima: Minima, index: int) -> tuple[Ints, Floats]:
    """Return the row of each dip, and the parameter's value there."""
    now = minima.theta[index]
    trials = trial_values(now, minima.lower[index], minima.upper[index])
    values = _scan(likelihood, minima, index, trials)
    beside = np.pad(values, [(1, 1), (0, 0)], constant_values=np.inf)
    is_dip = (values < beside[:-2] - LEVEL) & (values <= beside[2:] + LEVEL)
    depths = np.where(is_dip & ~np.isclose(trials, now, *SAME_PLACE), values, np.inf)
    deepest = depths.argsort(axis=0)[:MOST_DIPS]
    rank, row = np.isfinite(np.take_along_axis(depths, deepest, axis=0)).nonzero()
    return row, trials[deepest[rank, row], row]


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
