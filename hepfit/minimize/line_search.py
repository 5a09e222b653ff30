"""Whether a trial is good enough, and what to try next if it is not.

With many events, at a wall, or where factors multiply each other, the likelihood is a narrow curved
valley, which a straight step leaves. Such a step gets a second-order correction that leads back
into the valley (Nocedal and Wright, Numerical Optimization, section 15.6). Any other is shortened.
"""

import numpy as np

from hepfit.arrays import Bools, Floats, column_dot
from hepfit.minimize.state import State
from hepfit.minimize.steps import natural_metric
from hepfit.model.likelihood import Point

# Armijo's condition: a step must bring this share of the fall that its slope promises.
SUFFICIENT_DECREASE = 1e-4
# The value's rounding error is this share of itself, and of what the terms in it cancel.
PRECISION, CANCELLED = 1e-13, 10.0
# A failed step shrinks to the minimum of a parabola, but by a factor within the usual range.
SHRINK_RANGE = 0.1, 0.5
# No parabola describes a step that left the domain or the valley. It shrinks to about a third.
SHRINK_OUTSIDE, SHRINK_STRAYED = 0.35, 0.3
# A step this short changes no digit of any parameter, so the fit is given up.
SHORTEST = 1e-30
# A step is corrected again only if the last correction cut the nonlinearity's cost to this share.
CORRECTION_PROGRESS = 0.25
# A correction longer than this share of its step is no longer of second order.
LONGEST_CORRECTION = 0.5


def rounding_error(value: Floats) -> Floats:
    """Return the least difference from `value` that means anything."""
    return PRECISION * (value + CANCELLED)


def least_fall(state: State, value: Floats) -> Floats:
    """Return by how much a trial that has this `value` must lie below the last point."""
    # Near a rate of 0 the slope is vast, but the value cannot fall by more than itself.
    return SUFFICIENT_DECREASE * np.minimum(state.length * state.decrement, value)


def revise(state: State, trial: Point, rise: Floats, rejected: Bools) -> None:
    """Correct the rejected steps for which the rates' curvature is to blame; shorten the others."""
    promised = state.length * state.decrement
    shrink = (promised / (2 * (rise + promised))).clip(*SHRINK_RANGE)
    shrink[~np.isfinite(rise)] = SHRINK_OUTSIDE
    rate_error = _departures(state, trial)
    weight = trial.row_weights(state.dual / state.rates)
    nonlinearity = column_dot(weight * rate_error, rate_error) / 2
    strayed = nonlinearity > promised / 2
    shrink[strayed] = SHRINK_STRAYED
    shrink[state.value == np.inf] = 0.0  # the start itself is outside the domain

    corrected = rejected & strayed & (shrink > 0)
    corrected &= nonlinearity < CORRECTION_PROGRESS * state.nonlinearity
    if len(rows := corrected.nonzero()[0]):
        correction, is_small = _correction(state.take(rows), trial.take(rows), rate_error[:, rows])
        state.correction[:, rows] += correction / state.length[rows] ** 2
        corrected[rows] = is_small
    state.nonlinearity = np.where(corrected, nonlinearity, np.inf)
    shortened = rejected & ~corrected
    state.correction[:, shortened] = 0.0
    state.length[shortened] *= shrink[shortened]


def _departures(state: State, trial: Point) -> Floats:
    """Return how far the rates, and then the constraints' formulas, have left their tangents."""
    of_rates = trial.rates.total - state.rates + state.length * state.rate_drop
    if not (trial.joint and (joint := trial.likelihood.joint)):
        return of_rates
    before = joint.at(state.theta, state.auxiliary)
    drop = state.length * before.push_forward(state.step)
    return np.concatenate([of_rates, trial.joint.residual - before.residual + drop])


def _correction(state: State, trial: Point, rate_error: Floats) -> tuple[Floats, Bools]:
    """Return the shortest move that undoes `rate_error`, and whether it is short enough."""
    on_bound = (trial.theta <= state.lower) | (trial.theta >= state.upper)
    metric, jacobian = natural_metric(trial), trial.jacobian
    weight = trial.row_weights(state.dual / state.rates)
    correction = jacobian.solve_normal(
        weight, np.where(on_bound, np.inf, metric), jacobian.pull_back(weight * rate_error)
    )
    metric[on_bound] = 0.0
    step = trial.theta - state.theta
    longest = LONGEST_CORRECTION**2 * column_dot(metric * step, step)
    return correction, column_dot(metric * correction, correction) < longest
