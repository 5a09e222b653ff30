"""L-BFGS: learn from the last few moves the curvature that Gauss-Newton leaves out.

See Nocedal and Wright, Numerical Optimization, section 7.2. The Gauss-Newton matrix takes the place
of their initial Hessian.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats, column_dot
from hepfit.minimize.state import State
from hepfit.model.likelihood import Point

# The Gauss-Newton matrix is wrong in only a few directions, so a few pairs are enough.
PAIRS = 3
# The pairs are forgotten after a step that promised more than this in −2 ln L, or had to be cut or
# corrected. There the curvature changes too fast for old moves to tell anything.
NEAR = 1.0
# Likewise after a step that changed a rate at a wall by this share, and so its barrier's curvature.
STEADY_RATE = 0.1


class Pairs(NamedTuple):
    """The fields of a `Plan` that have these names."""

    moves: Floats
    gradient_changes: Floats
    rho: Floats


def remember(state: State, point: Point) -> Pairs:
    """Return the pairs of `state`, with the move to `point` in place of the oldest."""
    if not len(state.moves):
        return Pairs(state.moves, state.gradient_changes, state.rho)
    move, change = point.theta - state.theta, point.gradient - state.gradient
    curvature = column_dot(move, change)
    as_planned = (state.length == 1) & ~state.correction.any(axis=0)
    near = as_planned & (state.decrement < NEAR) & (state.value < np.inf)
    if state.walled.any():
        near &= (abs(state.rate_drop) <= STEADY_RATE * state.rates).all(axis=0, where=state.walled)
    rho = np.concatenate([1 / curvature[None], state.rho[:-1]])
    return Pairs(
        np.concatenate([move[None], state.moves[:-1]]),
        np.concatenate([change[None], state.gradient_changes[:-1]]),
        np.where(near & (curvature > 0), rho, 0.0),
    )


def solve(pairs: Pairs, gradient: Floats, solve_initial: Callable[[Floats], Floats]) -> Floats:
    """Return the step, by the two-loop recursion."""
    used = [(move, change, rho) for move, change, rho in zip(*pairs, strict=True) if rho.any()]
    shares = []
    for move, change, rho in used:
        shares.append(rho * column_dot(move, gradient))
        gradient = gradient - shares[-1] * change
    step = solve_initial(gradient)
    for move, change, rho in reversed(used):
        step += (shares.pop() - rho * column_dot(change, step)) * move
    return step
