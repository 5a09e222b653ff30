"""The descent: try a step in every row of a batch, and accept it or shorten it, until all end."""

import numpy as np

from hepfit.arrays import Bools, Ints
from hepfit.minimize import damping, line_search, restarts, walls
from hepfit.minimize.lbfgs import PAIRS
from hepfit.minimize.planning import plan_step
from hepfit.minimize.problems import Fits, Minima
from hepfit.minimize.state import State
from hepfit.minimize.steps import StepRule, gauss_newton
from hepfit.model.likelihood import Likelihood, Point


def descend(
    likelihood: Likelihood,
    fits: Fits,
    rule: StepRule,
    tolerance: float,
    most_trials: int,
    known: Minima | None = None,
    schedule: walls.Schedule = walls.EAGER,
) -> Minima:
    """Step each row until it expects to gain less than `tolerance`, or has had `most_trials`.

    The restart of a fit also ends once it is clear that it will not beat the `known` minimum.
    """
    pairs = PAIRS if rule is gauss_newton and not likelihood.is_multilinear else 0
    # Only so many rows are in flight at once. That affects the speed, and no row's path.
    capacity, waiting = likelihood.kernel.batch_size, np.arange(len(fits))
    state, waiting = State.begin(fits, waiting[:capacity], pairs), waiting[capacity:]
    ended: list[Minima] = []
    ended_rows: list[Ints] = []
    with np.errstate(all="ignore"):  # a trial outside the domain is rejected by its value
        while True:
            _advance(likelihood, state, rule, schedule, tolerance)
            over = _over(likelihood, state, most_trials, known)
            if over.any():
                ended_rows.append(state.row[over])
                if over.all() and not len(waiting):
                    ended.append(state.minima())
                    break
                ended.append(state.minima().take(over.nonzero()[0]))
                state = state.take((~over).nonzero()[0])
            # New rows join the slow ones, so that the batch stays at least half full.
            if len(waiting) and len(state) <= capacity // 2:
                joining, waiting = np.split(waiting, [capacity - len(state)])
                state = State.join([state, State.begin(fits, joining, pairs)])
    minima = ended[0]
    if len(ended) > 1:
        minima = Minima.join(ended).take(np.concatenate(ended_rows).argsort())
    walls.remove_barrier_from_values(likelihood, minima)
    return minima


def _advance(
    likelihood: Likelihood, state: State, rule: StepRule, schedule: walls.Schedule, tolerance: float
) -> None:
    """Try each row's step. Where it lowers the value, move and plan the next; else revise it."""
    state.trials += 1
    point = Point(likelihood, state.trial(), state.barrier, state.auxiliary)
    value = point.value
    if state.walled.any() or not np.isfinite(value + state.value).all():
        point = walls.raise_barrier(state, point, schedule, tolerance)
        value = point.value
    rise, noise = value - state.value, line_search.rounding_error(value)
    accepted = rise < noise - line_search.least_fall(state, value)
    if accepted.any():
        final = accepted
        if state.walled.any():
            final = accepted & walls.lower_barrier(state, point, accepted, schedule, tolerance)
            point.counts = state.barrier
            value = point.value
        plan = plan_step(state, point, rule)
        state.converged = final & (damping.undamped_decrement(plan) < tolerance + noise)
        state.update(
            accepted, theta=point.theta, value=value, gradient=point.gradient, **vars(plan)
        )
    if not accepted.all():
        line_search.revise(state, point, rise, ~accepted)


def _over(likelihood: Likelihood, state: State, most_trials: int, known: Minima | None) -> Bools:
    """Return the rows that have converged or are given up."""
    given_up = (state.trials >= most_trials) | ~(state.length > line_search.SHORTEST)
    if known is not None:
        known = known.take(state.row)
        state.converged |= restarts.settling_higher(state, known)
        given_up |= restarts.returning(likelihood, state, known)
    return given_up | state.converged
