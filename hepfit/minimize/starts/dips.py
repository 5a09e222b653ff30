"""Starts in the other dips along a parameter with which the rates rise and fall."""

from collections.abc import Iterator

import numpy as np

from hepfit.arrays import Bools, Floats, Ints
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
    minima = minima.take(rows)
    moving = {index: _may_turn(minima, index, turn) for index, turn in likelihood.turns.items()}
    indices = [index for index, own in moving.items() if own.any()]
    estimated = [index for index in indices if likelihood.turns[index].quadratic and not thorough]
    if estimated:
        values = _other_dips(minima.point(likelihood), estimated)
        values = values.clip(minima.lower[estimated], minima.upper[estimated])
        is_other = ~np.isclose(values, minima.theta[estimated], *SAME_PLACE) & np.isfinite(values)
        which, found = (is_other & [moving[index] for index in estimated]).nonzero()
        theta = minima.theta[:, found]
        theta[np.array(estimated)[which], np.arange(len(found))] = values[which, found]
        yield Starts(rows[found], theta)
    for index in sorted({*indices} - {*estimated}):
        own = moving[index].nonzero()[0]
        found, values = _scanned_dips(likelihood, minima.take(own), index)
        theta = minima.theta[:, own[found]]
        theta[index] = values
        yield Starts(rows[own[found]], theta)


def _may_turn(minima: Minima, index: int, turn: Turn) -> Bools:
    """Return the rows in which a parameter floats, and can have another dip within the bounds."""
    floating: Bools = minima.lower[index] < minima.upper[index]
    if turn.unless_positive is None:
        return floating
    suspect = (minima.lower[list(turn.unless_positive)] < 0).any(axis=0)
    if turn.flat_at_zero:
        suspect |= minima.theta[index] == 0
    return np.asarray(floating & suspect)


def _other_dips(point: Point, indices: list[int]) -> Floats:
    """Return where each parameter's other dip is, or NaN, if the rates are ν + ν₁t + ν₂t² along it.

    With Gaussian bins −ln L rises by at² + bt³ + ct⁴, whose slope has two roots besides t = 0.
    """
    now, likelihood = point.theta[indices], point.likelihood
    size = np.maximum(abs(now), 1.0)  # the unit of t
    steps = np.zeros((len(indices), *point.theta.shape))
    steps[np.arange(len(indices)), indices] = size
    first = np.array([point.rates.jacobian.push_forward(step) for step in steps])
    moved, batch = np.hstack(point.theta + steps), likelihood.kernel.batch_size
    parts = np.split(moved, range(batch, moved.shape[1], batch), axis=1)
    rates = np.hstack([likelihood.rates(part).total for part in parts])
    second = np.array(np.split(rates, len(indices), axis=1)) - point.rates.total - first
    weight = 1 / np.maximum(point.positive_rates, LEAST_VARIANCE)
    a = ((1 - point.ratio) * second + weight * first**2 / 2).sum(axis=1)
    a += point.penalty_curvature[indices] * size**2 / 2
    b, c = (weight * first * second).sum(axis=1), (weight * second**2).sum(axis=1) / 2
    # Where the slope is 0 by symmetry, a bound may leave only the upper side.
    side = np.where(b > 0, -1.0, 1.0)
    result: Floats = now + size * (side * np.sqrt(9 * b**2 - 32 * a * c) - 3 * b) / (8 * c)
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
