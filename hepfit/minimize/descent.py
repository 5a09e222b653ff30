"""The descent loop: a batch of fits, each with its own line search, bounds and walls."""

from collections.abc import Callable
from functools import partial

import numpy as np

from hepfit.arrays import Bools, Floats, Ints, column_dot
from hepfit.minimize.problems import Fits, Minima
from hepfit.minimize.state import FIRST_BARRIER, State
from hepfit.minimize.steps import StepRule, bound_stiffness, gauss_newton
from hepfit.minimize.valleys import SLIGHT, damp, revise
from hepfit.minimize.walls import lower_barrier, meet_walls
from hepfit.model.likelihood import Likelihood, Point

# Each step goes at most this far towards a rate of zero, and moves no α further than MAX_MOVE.
WALL_FRACTION = 0.97
MAX_MOVE = 1.5
MEMORY = 3
# A fit that needs more trials than this is in a valley, and its steps may be damped.
SLOW = 12


def descend(
    likelihood: Likelihood,
    fits: Fits,
    rule: StepRule,
    tolerance: float,
    patience: int,
    known: Minima | None = None,
) -> Minima:
    """Step every row until its decrement is below `tolerance`, or for `patience` trials.

    A restart also ends, unconverged, once it is on its way back to its `known` minimum. It
    counts as converged once it is clearly settling on a higher one.
    """
    size, total = likelihood.kernel.batch_size, len(fits)
    memory = MEMORY if likelihood.kernel.is_curved and rule is gauss_newton else 0
    ended: list[Minima] = []
    order: list[Ints] = []
    state, taken = State.begin(fits, 0, min(size, total), memory), min(size, total)
    with np.errstate(all="ignore"):
        while True:
            _advance(likelihood, state, rule, tolerance)
            over = (state.age >= patience) | ~(state.length > 1e-30)
            if known is not None:
                own = known.take(state.row)
                rise = state.value - own.value - state.walled.any(axis=0)
                state.converged |= (
                    own.converged & (abs(state.decrement) < rise / 30) & (rise < np.inf)
                )
                over |= returning(likelihood, state, own)
            over |= state.converged
            if over.any():
                done = Minima(*list(vars(state).values())[: len(Minima.__dataclass_fields__)])
                ended.append(done if over.all() else done.take(over.nonzero()[0]))
                order.append(state.row[over])
                if taken == total and over.all():
                    break
                state = state.take((~over).nonzero()[0])
            # New rows join the slow ones, so that the batch stays full.
            if taken < total and len(state) <= size // 2:
                fresh = State.begin(fits, taken, min(taken + size - len(state), total), memory)
                state, taken = State.join([state, fresh]), taken + len(fresh)
    minima = Minima.join(ended).take(np.concatenate(order).argsort()) if order[1:] else ended[0]
    if len(rows := np.flatnonzero((minima.barrier > minima.counts).any(axis=0))):
        walled = minima.take(rows)
        minima.value[rows] = Point(likelihood, walled.theta, walled.counts, walled.auxiliary).value
    return minima


def returning(likelihood: Likelihood, trials: Minima, known: Minima) -> Bools:
    """Return which trials lie just above their known minimum, on its side of every kink."""
    curved, rise = likelihood.kernel.curved, trials.value - known.value
    near = known.converged & (rise > 0) & (rise < 0.1) & (not likelihood.kernel.turning)
    if near.any():
        reach = (abs(known.theta[curved]) / 2).clip(0.03, 0.15)
        near &= (abs(trials.theta[curved] - known.theta[curved]) < reach).all(axis=0)
    return near


def _advance(likelihood: Likelihood, state: State, rule: StepRule, tolerance: float) -> None:
    """Try each row's step. Where it lowers the value, move and plan the next; else shorten it."""
    state.age += 1
    trial = state.theta - state.length * (state.step + state.length * state.bow)
    trial = np.minimum(np.maximum(trial, state.lower), state.upper)
    point = Point(likelihood, trial, state.barrier, state.auxiliary)
    value = point.value
    if not np.isfinite(value + state.value).all():
        point = meet_walls(state, point)
        value = point.value
    rise = value - state.value
    noise = 1e-13 * (value + 10)
    # Near a rate of 0 the decrement is vast, but the value cannot fall by more than itself.
    accepted = rise < noise - 1e-4 * np.minimum(state.length * state.decrement, value)
    if accepted.any():
        settled = accepted
        if state.walled.any():
            last = max(tolerance / 4, 1e-10)
            point.counts = lower_barrier(state, point, accepted, last)
            value = point.value
            settled = accepted & ((state.epsilon <= last) | (point.counts == state.counts).all(0))
        planned = _plan(state, point, rule) | {"theta": point.theta, "value": value}
        remaining = abs(planned["decrement"]) * np.maximum(planned["damping"] / SLIGHT, 1.0)
        state.converged = settled & (remaining < tolerance + noise)
        if accepted.all():
            vars(state).update(planned)
            return
        for name, array in planned.items():
            np.copyto(getattr(state, name), array, where=accepted)
    revise(state, point, rise, ~accepted)


def _plan(state: State, point: Point, rule: StepRule) -> dict[str, Floats]:
    """Return the next step, and what goes with it.

    A bin's weight is y/ν, where y tracks n/ν as the dual variable of an interior-point method.
    It starts as Fisher's 1/ν, which is good far from the minimum, and ends as the exact n/ν².
    """
    kernel, rates, exact = point.likelihood.kernel, point.positive_rates, point.ratio
    ratio = state.ratio + state.length * state.ratio_step
    ratio = np.minimum(np.maximum(ratio, np.minimum(exact * 0.3, 1.0)), exact * 30)
    weight = ratio / rates
    stiffness = bound_stiffness(point, point.gradient, state.lower, state.upper)
    planned = _remember(state, point) if len(state.moves) else {}
    damping = state.damping
    if rule is gauss_newton and state.age.max() > SLOW:
        damping, added = damp(state, point, weight, state.age > SLOW)
        stiffness += added
        if planned:  # in a valley, the gradient's changes are mostly those across it
            planned["trust"] *= damping == 0

    def solve() -> tuple[Floats, Floats]:
        """Return a step, and how many times over it covers each shared parameter's room."""
        step = _corrected(planned, point.gradient, partial(rule, point, weight, stiffness))
        step *= stiffness < np.inf
        own, theta = step[: kernel.shared], point.theta[: kernel.shared]
        bound = np.where(own > 0, state.lower[: kernel.shared], state.upper[: kernel.shared])
        return step, abs(own / (theta - bound))

    step, overshoot = solve()
    # The gradient may point away from a bound while the step, through correlations, does not.
    while (blocked := overshoot > 1e9).any():
        stiffness[: kernel.shared][blocked] = np.inf
        step, overshoot = solve()
    fall = point.rates.jacobian.push_forward(step)
    guarded = (state.counts >= FIRST_BARRIER) | (state.walled > 0)
    excess = np.maximum(
        (fall / rates * guarded).max(axis=0) / WALL_FRACTION,
        abs(step[kernel.curved]).max(axis=0, initial=0.0) / MAX_MOVE,
    )
    # Going a hair too far lands exactly on the bound, once the trial point is clipped.
    excess = np.maximum(excess, np.fmax.reduce(overshoot, axis=0, initial=0.0) * (1 - 1e-12))
    return planned | {
        "gradient": point.gradient,
        "damping": damping,
        "step": step,
        "bow": np.zeros(step.shape),
        "rates": rates,
        "fall": fall,
        "mismatch": np.full(len(excess), np.inf),
        "length": 1 / np.maximum(excess, 1.0),
        "decrement": column_dot(point.gradient, step),
        "ratio": ratio,
        "ratio_step": exact - ratio + weight * fall,
    }


def _remember(state: State, point: Point) -> dict[str, Floats]:
    """Add the last move, and the change in the gradient along it, to the L-BFGS memory."""
    move, change = point.theta - state.theta, point.gradient - state.gradient
    bend = column_dot(move, change)
    # Far from the minimum, the curvature changes too fast for old moves to tell anything.
    near = (state.decrement < 1) & (state.length > 0.2) & (state.value < np.inf) & (bend > 0)
    return {
        "moves": np.concatenate([move[None], state.moves[:-1]]),
        "changes": np.concatenate([change[None], state.changes[:-1]]),
        "trust": np.where(near, np.concatenate([1 / bend[None], state.trust[:-1]]), 0.0),
    }


def _corrected(
    memory: dict[str, Floats], vector: Floats, solve: Callable[[Floats], Floats]
) -> Floats:
    """Correct a solver by the remembered pairs: the two-loop recursion of L-BFGS."""
    pairs = [pair for pair in zip(*memory.values(), strict=True) if pair[2].any()]
    shares = []
    for move, change, trust in pairs:
        shares.append(trust * column_dot(move, vector))
        vector = vector - shares[-1] * change
    step = solve(vector)
    for move, change, trust in reversed(pairs):
        step += (shares.pop() - trust * column_dot(change, step)) * move
    return step
