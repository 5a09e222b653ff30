"""Starts in the other dips along a parameter with which the rates rise and fall."""

from collections.abc import Iterator

import numpy as np

from hepfit.arrays import Bools, Floats, Ints, slices
from hepfit.minimize.problems import Minima
from hepfit.minimize.starts import Starts
from hepfit.minimize.starts.parabolas import Parabolas
from hepfit.model.likelihood import Likelihood, Point, Turn

# Such a parameter has no natural scale. It is scanned at five values a decade, at distances from
# its present value of 0.1% and more, and evenly between its bounds.
SIZES = np.logspace(-8, 8, 81)
RELATIVE_DISTANCES = np.logspace(-3, 0, 13)[:-1]
SHARES_OF_RANGE = np.linspace(0, 1, 33)
# A constrained one is first tried at these multiples of its width. It is not scanned if −ln L keeps
# rising, and at first by less than this: the data then show nothing much finer than that width.
SIGMAS, GENTLE_RISE = (1, 2, 3, -1, -2, -3), 10.0
# A polynomial of an effective field theory has no more other dips than this.
MOST_DIPS = 3
# Toys scan along so many parameters of a quadratic. For more, that would outweigh their fits.
FEW_QUADRATIC = 6
# With more of them, no restart finds its way back from rates of this many times the events.
SWAMPED = 1e6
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


def dip_starts(
    likelihood: Likelihood, minima: Minima, rows: Ints, thorough: bool
) -> Iterator[Starts]:
    """Yield starts in the deepest dips that each such parameter meets when it is moved alone.

    Unless it is to be `thorough`, those of a quadratic in many parameters are only estimated.
    """
    if not likelihood.turns:
        return
    minima = minima.take(rows)
    moving = {index: _may_turn(minima, index, turn) for index, turn in likelihood.turns.items()}
    for index, gentle in _gently_rising(likelihood, minima, moving):
        moving[index] &= ~gentle
    indices = [index for index, own in moving.items() if own.any()]
    quadratic = [index for index in indices if likelihood.turns[index].quadratic]
    if quadratic:
        parabolas = Parabolas(minima.point(likelihood), quadratic)
        values = parabolas.other_dips().clip(minima.lower[quadratic], minima.upper[quadratic])
        is_other = ~np.isclose(values, minima.theta[quadratic], *SAME_PLACE) & np.isfinite(values)
        which, found = (is_other & [moving[index] for index in quadratic]).nonzero()
        yield _moved(minima, rows, found, np.array(quadratic)[which], values[which, found])
    if len(quadratic) > FEW_QUADRATIC and not thorough:
        indices = [index for index in indices if index not in quadratic]
    for index in indices:
        trials = trial_values(minima.theta[index], minima.lower[index], minima.upper[index])
        if index in quadratic:
            values = parabolas.values(quadratic.index(index), trials)
        else:
            values, own = np.full(trials.shape, np.inf), moving[index].nonzero()[0]
            values[:, own] = _scan(likelihood, minima.take(own), index, trials[:, own])
        values[np.isnan(values) | ~moving[index]] = np.inf
        known = np.isclose(trials, minima.theta[index], *SAME_PLACE)
        trial, found = _dips(values, known)
        yield _moved(minima, rows, found, index, trials[trial, found])
        # From the end of its range a free parameter may lead the others to a minimum that no
        # move of one alone shows.
        is_free = index not in quadratic or parabolas.curvature[quadratic.index(index)] == 0
        usable = is_free & np.isfinite(values[0]) & ~known[0]
        if index in quadratic and len(quadratic) > FEW_QUADRATIC:
            usable &= values[0] < SWAMPED * (minima.counts.sum(axis=0) + 1)
        found = usable.nonzero()[0]
        yield _moved(minima, rows, found, index, trials[0, found])


def _gently_rising(
    likelihood: Likelihood, minima: Minima, moving: dict[int, Bools]
) -> Iterator[tuple[int, Bools]]:
    """Yield constrained parameters, and the rows in which a few values show no other dip."""
    indices = [i for i, own in moving.items() if own.any() and not likelihood.turns[i].quadratic]
    if not indices:
        return
    precision = minima.point(likelihood).penalty_curvature
    for index in indices:
        if precision[index].all():
            trials = minima.theta[index] + np.outer(SIGMAS, precision[index] ** -0.5)
            rises = _scan(likelihood, minima, index, trials) - minima.value
            outwards = np.diff(rises.reshape(2, -1, len(minima)), axis=1, prepend=0.0)
            by_side = (outwards > 0).all(axis=1) & (outwards[:, 0] < GENTLE_RISE)
            yield index, by_side[0] & by_side[1]


def _moved(minima: Minima, rows: Ints, found: Ints, index: Ints | int, values: Floats) -> Starts:
    """Return starts at the minima `found`, each with one parameter at another value."""
    theta = minima.theta[:, found]
    theta[index, np.arange(len(found))] = values
    return Starts(rows[found], theta)


def _may_turn(minima: Minima, index: int, turn: Turn) -> Bools:
    """Return the rows in which a parameter floats, and can have another dip within the bounds."""
    floating: Bools = minima.lower[index] < minima.upper[index]
    if turn.unless_positive is None:
        return floating
    suspect = (minima.lower[list(turn.unless_positive)] < 0).any(axis=0)
    if turn.flat_at_zero:
        suspect |= minima.theta[index] == 0
    return np.asarray(floating & suspect)


def _dips(values: Floats, known: Bools) -> tuple[Ints, Ints]:
    """Return the places (trial, row) of the deepest dips of scans, but for the `known` minima."""
    rises = np.diff(np.pad(values, [(1, 1), (0, 0)], constant_values=np.inf), axis=0)
    # A dip begins after a fall, and may stay level until the rise that ends it.
    places = np.arange(len(values))[:, None]
    changes = np.where(abs(rises[1:]) > LEVEL, places, len(values) - 1)
    ends = np.minimum.accumulate(changes[::-1])[::-1]
    is_dip = (rises[:-1] < -LEVEL) & (np.take_along_axis(rises[1:], ends, axis=0) > 0)
    next_known = np.minimum.accumulate(np.where(known, places, len(values))[::-1])[::-1]
    depths = np.where(is_dip & (next_known > ends), values, np.inf)
    deepest = depths.argsort(axis=0)[:MOST_DIPS]
    rank, row = np.isfinite(np.take_along_axis(depths, deepest, axis=0)).nonzero()
    return deepest[rank, row], row


def _scan(likelihood: Likelihood, minima: Minima, index: int, trials: Floats) -> Floats:
    """Return −ln L with one parameter moved to each of `trials`."""
    values, places = np.empty(trials.shape), np.argwhere(np.ones(trials.shape, dtype=bool))
    for part in slices(len(places), likelihood.kernel.batch_size):
        trial, row = places[part].T
        theta = minima.theta[:, row]
        theta[index] = trials[trial, row]
        point = Point(likelihood, theta, minima.barrier[:, row], minima.auxiliary[:, row])
        values[trial, row] = point.value
    return values
