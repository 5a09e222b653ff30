"""Keep fits inside the domain, and let them converge onto its edge.

A *wall* is where the rate of a bin with no events reaches zero. The likelihood is finite there,
so a minimum may lie on it, and a plain Newton step stalls. A bin that a trial step drives
negative is therefore given a small count, which acts as a logarithmic barrier and shrinks as
the fit converges.
"""

import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.minimize.problems import Minima
from hepfit.minimize.state import FIRST_BARRIER, State
from hepfit.minimize.steps import bound_stiffness, solve_normal
from hepfit.model.likelihood import Likelihood, Point
from hepfit.model.modifiers import NEGLIGIBLE

BARRIER_SHRINK = 0.05


def lower_barrier(state: State, point: Point, accepted: Bools, last: float) -> Floats:
    """Shrink the barrier of the rows that are near its minimum, and return the new counts."""
    near = accepted & (state.value < np.inf) & (state.decrement < 3 * state.epsilon)
    near &= state.walled.any(axis=0) & (state.epsilon > last)
    # Where every walled bin is far from zero, the barrier hardly matters and can go quickly.
    pressure = (state.walled * state.epsilon / point.positive_rates).max(axis=0)
    state.epsilon[near] = np.maximum(state.epsilon * pressure.clip(0, BARRIER_SHRINK), last)[near]
    state.value[near] = np.inf  # the old values and moves belong to another function
    state.barrier = np.maximum(state.counts, state.walled * state.epsilon)
    return state.barrier


def meet_walls(state: State, point: Point) -> Point:
    """Raise a barrier in each nearly empty bin that went negative, and restart those rows."""
    outside = _outside(point)
    met = outside & (state.counts < FIRST_BARRIER) & (state.walled == 0)
    restart = met.any(axis=0) | (outside.any(axis=0) & (state.value == np.inf))
    if not restart.any():
        return point
    state.walled[met] = 1.0
    state.epsilon[restart] = FIRST_BARRIER
    state.barrier = np.maximum(state.counts, state.walled * state.epsilon)
    state.value[restart], state.length[restart], state.ratio_step[:, restart] = np.inf, 1.0, 0.0
    theta, rows = point.theta, restart.nonzero()[0]
    theta[:, rows] = enter_domain(point.likelihood, state.take(rows))
    return Point(point.likelihood, theta, state.barrier, state.auxiliary)


def _outside(point: Point) -> Bools:
    """Return the bins whose rate is negative, or zero although they have a count."""
    return point.rates.total < np.where(point.counts > 0, NEGLIGIBLE, -NEGLIGIBLE)


def enter_domain(likelihood: Likelihood, start: Minima) -> Floats:
    """Move each row by short steps until no rate is negative, nor zero under a barrier."""
    theta = start.theta
    margin = np.minimum(start.barrier, FIRST_BARRIER) / 4 + 1e-9
    for attempt in range(40):
        point = Point(likelihood, theta, start.barrier, start.auxiliary)
        rates = point.rates.total
        outside = _outside(point)
        if not outside.any():
            break
        # The shortest move, in units of the constraints, that lifts the low bins to the margin.
        target = margin / 2 ** (attempt // 2)
        weight = (rates < target) * outside.any(axis=0) * 1e4 / (target + abs(rates)) ** 2
        gradient = point.rates.jacobian.pull_back(weight * (rates - target))
        held = np.isinf(bound_stiffness(point, gradient, start.lower, start.upper))
        curvature = np.where(held, np.inf, point.penalty_bend + 1 / (theta**2 + 1e-6))
        step = solve_normal(point.rates.jacobian, weight, curvature, gradient)
        step /= np.maximum(abs(step[likelihood.kernel.curved]).max(axis=0, initial=0.0), 1.0)
        if not (abs(step) > NEGLIGIBLE**0.5).any():
            break
        theta = (theta - np.nan_to_num(step)).clip(start.lower, start.upper)
    return theta
