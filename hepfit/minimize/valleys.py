"""What to do when a step fails.

With many events, at a wall, or where factors multiply each other, the likelihood is a narrow
curved valley, which a straight step leaves. The step is then bent back into it. If that is not
enough, later steps are damped along the valley, as by Levenberg and Marquardt.
"""

import numpy as np

from hepfit.arrays import Bools, Floats, column_dot
from hepfit.minimize.state import State
from hepfit.minimize.steps import metric, solve_normal
from hepfit.model.likelihood import Point

# Damping up to this is taken not to hide any distance from the minimum.
SLIGHT = 1e-2


def revise(state: State, trial: Point, rise: Floats, rejected: Bools) -> None:
    """Shorten the steps that failed, or bend them where the rates' curvature is to blame."""
    expected = state.length * state.decrement
    # The minimum of the parabola through the two values and the slope.
    shrink = np.where(np.isfinite(rise), (expected / (2 * (rise + expected))).clip(0.1, 0.5), 0.35)
    weight = state.ratio / state.rates
    error = trial.rates.total - state.rates + state.length * state.fall
    mismatch = column_dot(weight * error, error) / 2
    strayed = mismatch > expected / 2
    shrink[strayed] = 0.3
    shrink[state.value == np.inf] = 0.0
    curved = rejected & strayed & (mismatch < state.mismatch / 4) & (shrink > 0)
    if len(rows := curved.nonzero()[0]):
        back, small = _correction(state.take(rows), trial.take(rows), error[:, rows])
        state.bow[:, rows] += back / state.length[rows] ** 2
        shrink[rows[small]] = 1.0
    state.mismatch = np.where(rejected & (shrink == 1), mismatch, np.inf)
    state.bow[:, rejected & (shrink < 1)] = 0.0
    state.length[rejected] *= shrink[rejected]


def _correction(state: State, trial: Point, error: Floats) -> tuple[Floats, Bools]:
    """Return the shortest move that brings the rates back to their linear prediction, and whether
    it is small beside the step. If not, the step is too long to be bent."""
    held = (trial.theta <= state.lower) | (trial.theta >= state.upper)
    cost, jacobian, weight = metric(trial), trial.rates.jacobian, state.ratio / state.rates
    back = solve_normal(
        jacobian, weight, np.where(held, np.inf, cost), jacobian.pull_back(weight * error)
    )
    sizes = [column_dot(cost * ~held * move, move) for move in (back, trial.theta - state.theta)]
    return back, sizes[0] < sizes[1] / 4


def damp(state: State, point: Point, weight: Floats, slow: Bools) -> tuple[Floats, Floats]:
    """Return each row's next damping, and the curvature that this adds to each parameter.

    A constrained parameter's move counts in units of its constraint. A free factor's counts in
    units of itself, or of its own uncertainty if that is larger, so that it can leave 0.
    """
    information = point.rates.jacobian.information_diagonal(weight)
    free = information / (1 + information * point.theta**2)
    cost = np.where(point.penalty_bend > 0, point.penalty_bend, free)
    # This much would have made the last step as short as the line search did.
    needed = state.decrement / (column_dot(cost * state.step, state.step) * state.length)
    short = slow & (state.length < 0.5) & (state.value < np.inf) & np.isfinite(needed)
    eased = np.where(state.length > 0.9, state.damping / 3, state.damping)
    damping = np.where(short, np.maximum(2 * eased, needed), eased)
    return damping, damping * cost
