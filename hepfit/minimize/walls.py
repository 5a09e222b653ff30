"""Keep fits inside the domain, and let them converge onto its edge.

A *wall* is where the rate of a bin with no events reaches zero. The likelihood is finite there, so
a minimum may lie on it, and a plain Newton step stalls. A bin that a trial drives negative is
therefore given a small count n. Its −n ln ν is the logarithmic barrier of an interior-point method,
and n shrinks as the fit converges.
"""

from typing import NamedTuple

import numpy as np

from hepfit.arrays import NEGLIGIBLE, Bools, Floats
from hepfit.minimize.problems import Minima
from hepfit.minimize.state import FIRST_BARRIER, State
from hepfit.minimize.steps import bound_curvature
from hepfit.model.likelihood import Likelihood, Point

# The barrier shrinks by this factor or more.
BARRIER_SHRINK = 0.05
# A barrier fits a step if it is this share of the decrement, and is too low by this factor.
FITTING_SHARE, TOO_LOW = 0.1, 10.0
# A barrier costs −2 ln L twice its count, so the last one is this share of the tolerance. A count
# below the least would put the rate within rounding errors of 0.
LAST_BARRIER_SHARE, LEAST_BARRIER = 0.25, 1e-10

# A start outside the domain gets this many steps to enter it. They aim for rates of a share of the
# barrier, but at least LEAST_MARGIN, and halve that aim at every other step for lack of room.
ENTRY_STEPS = 40
MARGIN_SHARE, LEAST_MARGIN = 0.25, 1e-9
# In those steps, a low bin weighs as much as a pull of 100σ, and no α moves by more than 1σ.
ENTRY_WEIGHT = 1e4
# A factor's moves count in units of its own size, but at least 1e-3, so that it can leave 0.
LEAST_SQUARED_SIZE = 1e-6


class Schedule(NamedTuple):
    """How a barrier begins and shrinks."""

    least_first: float  # the count that it begins with, at least
    centred: float  # it shrinks once the decrement is below this many times its count


# Shrinking leaves a decrement of the old count, so here a fit that keeps up shrinks at each step.
EAGER = Schedule(0.0, 1.5 / BARRIER_SHRINK)
# Close to a curved wall a fit can only creep. This lifts it off, and lets it settle at each count.
PATIENT = Schedule(FIRST_BARRIER, 3.0)


def raise_barrier(state: State, trial: Point, schedule: Schedule, tolerance: float) -> Point:
    """Give a barrier to each nearly empty bin that a trial drove negative, or raise its barrier.

    A fit that begins beside a wall is probably near its minimum, so the count starts as small as
    the rate. It rises if the next step promises far more, or the fit would creep along the wall.

    Those rows, and the ones that started outside the domain, begin anew from a point inside it.
    Returns the trial with these points in their place.
    """
    outside, begun = _outside(trial), state.value < np.inf
    met = outside & (state.counts < FIRST_BARRIER) & ~state.walled
    had = np.where(state.walled.any(axis=0), state.barrier_count, 0.0)
    distance = np.where(begun, state.rates, abs(trial.rates.total))
    wanted = distance.max(axis=0, where=met, initial=0.0)
    fitting = np.minimum(FITTING_SHARE * state.decrement, state.highest_count)
    too_low = begun & (had > 0) & (fitting > TOO_LOW * had)
    wanted = np.maximum(wanted, np.where(too_low, fitting, had))
    anew = met.any(axis=0) | too_low | (outside.any(axis=0) & ~begun)
    if not anew.any():
        return trial
    state.walled |= met
    state.dual[met] = 1.0
    state.highest_count[met.any(axis=0)] = FIRST_BARRIER
    least = max(schedule.least_first, _last_count(tolerance))
    state.barrier_count[anew] = wanted.clip(least, FIRST_BARRIER)[anew]
    state.barrier = with_barrier(state.counts, state.walled, state.barrier_count)
    state.value[anew], state.length[anew], state.dual_step[:, anew] = np.inf, 1.0, 0.0
    theta, rows = trial.theta, anew.nonzero()[0]
    theta[:, rows] = enter_domain(trial.likelihood, state.take(rows))
    return Point(trial.likelihood, theta, state.barrier, state.auxiliary)


def lower_barrier(
    state: State, point: Point, accepted: Bools, schedule: Schedule, tolerance: float
) -> Bools:
    """Shrink the barrier of the rows near their minimum. Return those that need no more of that."""
    count, last = state.barrier_count, _last_count(tolerance)
    centred = accepted & (state.value < np.inf) & (state.decrement < schedule.centred * count)
    centred &= state.walled.any(axis=0) & (count > last)
    # Where every walled bin is far from zero, the barrier hardly matters and can go quickly.
    pressure = (count / point.positive_rates).max(axis=0, where=state.walled, initial=0.0)
    count[centred] = np.maximum(count * np.minimum(pressure, BARRIER_SHRINK), last)[centred]
    state.highest_count[centred] = count[centred]
    state.value[centred] = np.inf  # the old values and moves belong to another function
    state.barrier = with_barrier(state.counts, state.walled, count)
    final: Bools = (count <= last) | (state.barrier == state.counts).all(axis=0)
    return final


def _last_count(tolerance: float) -> float:
    """Return the count with which a fit may end."""
    return max(LAST_BARRIER_SHARE * tolerance, LEAST_BARRIER)


def with_barrier(counts: Floats, walled: Bools, barrier_count: Floats | float) -> Floats:
    """Return the counts, with at least `barrier_count` in each walled bin."""
    return np.where(walled, np.maximum(counts, barrier_count), counts)


def remove_barrier_from_values(likelihood: Likelihood, minima: Minima) -> None:
    """Give the fits that ended with a barrier the value of their true counts."""
    if len(rows := np.flatnonzero((minima.barrier > minima.counts).any(axis=0))):
        walled = minima.take(rows)
        minima.value[rows] = Point(likelihood, walled.theta, walled.counts, walled.auxiliary).value


def enter_domain(likelihood: Likelihood, start: Minima) -> Floats:
    """Move each row by short steps until no rate is negative, nor zero under a barrier."""
    theta = start.theta
    margin = MARGIN_SHARE * np.minimum(start.barrier, FIRST_BARRIER) + LEAST_MARGIN
    for attempt in range(ENTRY_STEPS):
        point = Point(likelihood, theta, start.barrier, start.auxiliary)
        if not (outside := _outside(point).any(axis=0)).any():
            break
        # By least squares: the shortest move that lifts the low bins to the target.
        rates, jacobian, target = (
            point.rates.total,
            point.rates.jacobian,
            margin / 2 ** (attempt // 2),
        )
        weight = np.where(
            (rates < target) & outside, ENTRY_WEIGHT / (target + abs(rates)) ** 2, 0.0
        )
        gradient = jacobian.pull_back(weight * (rates - target))
        metric = point.penalty_curvature + 1 / (theta**2 + LEAST_SQUARED_SIZE)
        metric[np.isinf(bound_curvature(point, gradient, start.lower, start.upper))] = np.inf
        step = jacobian.solve_normal(weight, metric, gradient)
        step /= abs(step[likelihood.kernel.alphas]).max(axis=0, initial=1.0)
        if not (step**2 > NEGLIGIBLE).any():
            break
        theta = (theta - np.nan_to_num(step)).clip(start.lower, start.upper)
    return theta


def _outside(point: Point) -> Bools:
    """Return the bins whose rate is negative, or zero although they have a count."""
    return point.rates.total < np.where(point.counts > 0, NEGLIGIBLE, -NEGLIGIBLE)
