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
# The pairs are forgotten after a step that promised more than this in −2 ln L, or was cut to less
# than this length. That far from the minimum, old moves tell nothing of the curvature.
NEAR = 1.0
SHORTEST_MOVE = 0.2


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
    near = (state.decrement < NEAR) & (state.length > SHORTEST_MOVE) & (state.value < np.inf)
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
