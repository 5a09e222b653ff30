"""Plan the next step from a point: its direction, and how far along it to go first."""

from functools import partial

import numpy as np

from hepfit.arrays import Floats, column_dot
from hepfit.minimize import damping, lbfgs
from hepfit.minimize.state import FIRST_BARRIER, Plan, State
from hepfit.minimize.steps import StepRule, bound_curvature, gauss_newton
from hepfit.model.likelihood import Point

# The dual variable stays between these multiples of n/ν, so that no bin's weight is absurd.
DUAL_RANGE = 0.3, 30.0
# A step takes a rate at most this share of the way to 0, as in any interior-point method.
FRACTION_TO_BOUNDARY = 0.97
# A step moves no α further than this, since an interpolation changes its form within about 1σ.
LONGEST_ALPHA_STEP = 1.5
# A parameter whose step is this many times its distance from a bound is on that bound.
BLOCKED = 1e9
# A step to a bound goes too far by this share, so that it is on the bound once it is clipped.
OVERSHOOT = 1e-12


def plan_step(state: State, point: Point, rule: StepRule) -> Plan:
    """Return the step from `point`, which the last trial of `state` has just reached."""
    rates = point.positive_rates
    dual = _dual(state, point)
    weight = dual / rates
    added = bound_curvature(point, point.gradient, state.lower, state.upper)
    pairs, strength = lbfgs.remember(state, point), state.damping
    if rule is gauss_newton and state.trials.max() > damping.SLOW:
        strength, damping_curvature = damping.adapt(state, point, weight)
        added += damping_curvature
        pairs.rho[:, strength != 0] = 0.0  # in a valley, the pairs mostly describe its sides

    shared = slice(point.likelihood.kernel.shared)
    # The gradient may point away from a bound while the step, through correlations, does not. Such
    # a parameter is held, and the step is found again.
    while True:
        step = lbfgs.solve(pairs, point.gradient, partial(rule, point, weight, added))
        step[added == np.inf] = 0.0
        bound = np.where(step[shared] > 0, state.lower[shared], state.upper[shared])
        past_bound = abs(step[shared] / (point.theta[shared] - bound))
        if not (blocked := past_bound > BLOCKED).any():
            break
        added[shared][blocked] = np.inf

    rate_drop = point.rates.jacobian.push_forward(step)
    return Plan(
        step=step,
        correction=np.zeros(step.shape),
        length=_first_length(state, point, step, rate_drop, past_bound),
        decrement=column_dot(point.gradient, step),
        rates=rates,
        rate_drop=rate_drop,
        nonlinearity=np.full(step.shape[1], np.inf),
        damping=strength,
        dual=dual,
        dual_step=point.ratio - dual + weight * rate_drop,
        moves=pairs.moves,
        gradient_changes=pairs.gradient_changes,
        rho=pairs.rho,
    )


def _dual(state: State, point: Point) -> Floats:
    """Return y, which gives a bin the weight y/ν in the Hessian.

    As in a primal-dual interior-point method, y takes Newton steps of its own towards n/ν. It
    starts at 1, so the weight starts as Fisher's 1/ν, which is good far from the minimum, and ends
    as the exact n/ν².
    """
    dual = state.dual + state.length * state.dual_step
    least, most = DUAL_RANGE
    np.maximum(dual, np.minimum(point.ratio * least, 1.0), out=dual)
    np.minimum(dual, point.ratio * most, out=dual)
    return dual


def _first_length(
    state: State, point: Point, step: Floats, rate_drop: Floats, past_bound: Floats
) -> Floats:
    """Return 1, or less if a full step would empty a bin, move an α far or cross a bound."""
    # An empty bin with no barrier is let through: most never go negative, and the rest get one.
    guarded = (state.counts >= FIRST_BARRIER) | state.walled
    emptied = (rate_drop / point.positive_rates).max(axis=0, where=guarded, initial=0.0)
    alpha_step = abs(step[point.likelihood.kernel.alphas]).max(axis=0, initial=0.0)
    excess = np.maximum(emptied / FRACTION_TO_BOUNDARY, alpha_step / LONGEST_ALPHA_STEP)
    excess = np.maximum(excess, np.fmax.reduce(past_bound, axis=0, initial=0.0) * (1 - OVERSHOOT))
    length: Floats = 1 / np.maximum(excess, 1.0)
    return length
