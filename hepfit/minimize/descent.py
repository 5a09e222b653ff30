"""The descent loop: a batch of fits, each with its own line search, bounds and walls.

A *wall* is where the rate of a bin with no events reaches zero. The likelihood is finite there,
so a minimum may lie on it, and a plain Newton step stalls. A bin that a trial step drives
negative is therefore given a small count, which acts as a logarithmic barrier and shrinks as
the fit converges.
"""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import numpy as np

from hepfit.arrays import Bools, Floats, Ints, column_dot
from hepfit.minimize.problems import Fits, Minima
from hepfit.minimize.steps import FLOOR, StepRule, bound_stiffness, gauss_newton, solve_normal
from hepfit.model.likelihood import Likelihood, Point

FIRST_BARRIER = 0.02
BARRIER_SHRINK = 0.05
# Each step goes at most this far towards a rate of zero, and moves no α further than MAX_MOVE.
WALL_FRACTION = 0.97
MAX_MOVE = 1.5
MEMORY = 3


@dataclass
class _State(Minima):
    """Rows in flight. `value` includes the barrier until a row ends."""

    row: Ints
    age: Ints
    epsilon: Floats  # the count that a walled bin is given
    walled: Floats  # 1 in those bins
    step: Floats
    bow: Floats
    length: Floats  # the trial point is θ − length × step − length² × bow
    rates: Floats
    fall: Floats  # of the rates over a full step, to first order
    mismatch: Floats  # what the rates' departure from that cost in the last trial
    decrement: Floats  # g·step: twice the fall that a full step should bring
    ratio: Floats  # n/ν in each bin, and how a full step should change it
    ratio_step: Floats
    moves: Floats  # (MEMORY, parameters, R), the newest first
    changes: Floats
    trust: Floats  # 1/(move·change), or 0 for a pair that is not to be used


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
    state, taken = _begin(fits, 0, min(size, total), memory), min(size, total)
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
                fresh = _begin(fits, taken, min(taken + size - len(state), total), memory)
                state, taken = _State.join([state, fresh]), taken + len(fresh)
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


def _begin(fits: Fits, first: int, stop: int, memory: int) -> _State:
    row = np.arange(first, stop)
    part = fits.take(row)
    np.clip(part.theta, part.lower, part.upper, out=part.theta)
    return _State(
        **vars(part),
        value=np.full(len(row), np.inf),
        gradient=np.zeros(part.theta.shape),
        barrier=part.counts.copy(),  # `put` writes the two in turn, so they must not be one
        converged=np.zeros(len(row), dtype=bool),
        row=row,
        age=np.zeros_like(row),
        epsilon=np.full(len(row), FIRST_BARRIER),
        walled=np.zeros(part.counts.shape),
        step=np.zeros(part.theta.shape),
        bow=np.zeros(part.theta.shape),
        length=np.ones(len(row)),
        rates=np.ones(part.counts.shape),
        fall=np.zeros(part.counts.shape),
        mismatch=np.zeros(len(row)),
        decrement=np.zeros(len(row)),
        ratio=np.ones(part.counts.shape),
        ratio_step=np.zeros(part.counts.shape),
        moves=np.zeros((memory, *part.theta.shape)),
        changes=np.zeros((memory, *part.theta.shape)),
        trust=np.zeros((memory, len(row))),
    )


def _advance(likelihood: Likelihood, state: _State, rule: StepRule, tolerance: float) -> None:
    """Try each row's step. Where it lowers the value, move and plan the next; else shorten it."""
    state.age += 1
    trial = state.theta - state.length * (state.step + state.length * state.bow)
    trial = np.minimum(np.maximum(trial, state.lower), state.upper)
    point = Point(likelihood, trial, state.barrier, state.auxiliary)
    value = point.value
    if not np.isfinite(value).all():
        point = _meet_walls(state, point)
        value = point.value
    rise = value - state.value
    noise = 1e-13 * (value + 10)
    accepted = rise < noise - 1e-4 * state.length * state.decrement
    if accepted.any():
        settled = accepted
        if state.walled.any():
            last = max(tolerance / 4, 1e-10)
            point.counts = _lower_barrier(state, point, accepted, last)
            value = point.value
            settled = accepted & ((state.epsilon <= last) | (point.counts == state.counts).all(0))
        planned = _plan(state, point, rule) | {"theta": point.theta, "value": value}
        state.converged = settled & (abs(planned["decrement"]) < tolerance + noise)
        if accepted.all():
            vars(state).update(planned)
            return
        for name, array in planned.items():
            np.copyto(getattr(state, name), array, where=accepted)
    _revise(state, point, rise, ~accepted)


def _revise(state: _State, trial: Point, rise: Floats, rejected: Bools) -> None:
    """Shorten the steps that failed, or bend them where that is enough.

    With many events, or at a wall, the likelihood is a narrow curved valley, which a straight
    step leaves. A second-order correction brings the rates back to their linear prediction.
    """
    expected = state.length * state.decrement
    # The minimum of the parabola through the two values and the slope.
    shrink = np.where(np.isfinite(rise), (expected / (2 * (rise + expected))).clip(0.1, 0.5), 0.35)
    shrink[state.value == np.inf] = 0.0
    weight = state.ratio / state.rates
    error = trial.rates.total - state.rates + state.length * state.fall
    mismatch = column_dot(weight * error, error) / 2
    curved = rejected & (mismatch > expected / 2) & (mismatch < state.mismatch / 4) & (shrink > 0)
    state.mismatch = np.where(rejected, mismatch * curved, state.mismatch)
    if len(rows := curved.nonzero()[0]):
        point, weight = trial.take(rows), weight[:, rows]
        held = (point.theta <= state.lower[:, rows]) | (point.theta >= state.upper[:, rows])
        curvature = np.where(
            held,
            np.inf,
            point.penalty_bend + 1 / (point.theta**2 + FLOOR) * (point.penalty_bend == 0),
        )
        jacobian = point.rates.jacobian
        back = solve_normal(
            jacobian, weight, curvature, jacobian.pull_back(weight * error[:, rows])
        )
        # The correction must be small beside the step, or the step is too long to be bent.
        step = point.theta - state.theta[:, rows]
        sizes = [column_dot(np.where(held, 0.0, curvature) * move, move) for move in (back, step)]
        small = sizes[0] < sizes[1] / 4
        state.bow[:, rows] += np.nan_to_num(back / state.length[rows] ** 2)
        shrink[rows[small]] = 1.0
        state.mismatch[rows[~small]] = np.inf
    state.length[rejected] *= shrink[rejected]


def _plan(state: _State, point: Point, rule: StepRule) -> dict[str, Floats]:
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

    def solve() -> tuple[Floats, Floats]:
        """Return a step, and how many times over it covers each shared parameter's room."""
        step = _corrected(planned, point.gradient, partial(rule, point, weight, stiffness))
        step *= stiffness < np.inf
        own, theta = step[: kernel.shared], point.theta[: kernel.shared]
        bound = np.where(own > 0, state.lower[: kernel.shared], state.upper[: kernel.shared])
        return step, abs(own / (theta - bound))

    step, overshoot = solve()
    # The gradient may point away from a bound while the step, through correlations, does not.
    while (blocked := overshoot == np.inf).any():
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


def _remember(state: _State, point: Point) -> dict[str, Floats]:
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


def _lower_barrier(state: _State, point: Point, accepted: Bools, last: float) -> Floats:
    """Shrink the barrier of the rows that are near its minimum, and return the new counts."""
    near = accepted & (state.value < np.inf) & (state.decrement < 3 * state.epsilon)
    near &= state.walled.any(axis=0) & (state.epsilon > last)
    # Where every walled bin is far from zero, the barrier hardly matters and can go quickly.
    pressure = (state.walled * state.epsilon / point.positive_rates).max(axis=0)
    state.epsilon[near] = np.maximum(state.epsilon * pressure.clip(0, BARRIER_SHRINK), last)[near]
    state.value[near] = np.inf  # the old values and moves belong to another function
    state.barrier = np.maximum(state.counts, state.walled * state.epsilon)
    return state.barrier


def _meet_walls(state: _State, point: Point) -> Point:
    """Raise a barrier in each nearly empty bin that went negative, and restart those rows."""
    negative = point.rates.total < 0
    met = negative & (state.counts < FIRST_BARRIER) & (state.walled == 0)
    restart = met.any(axis=0) | (negative.any(axis=0) & (state.value == np.inf))
    if not restart.any():
        return point
    state.walled[met] = 1.0
    state.epsilon[restart] = FIRST_BARRIER
    state.barrier = np.maximum(state.counts, state.walled * state.epsilon)
    state.value[restart], state.length[restart], state.ratio_step[:, restart] = np.inf, 1.0, 0.0
    theta, rows = point.theta, restart.nonzero()[0]
    theta[:, rows] = enter_domain(point.likelihood, state.take(rows))
    return Point(point.likelihood, theta, state.barrier, state.auxiliary)


def enter_domain(likelihood: Likelihood, start: Minima) -> Floats:
    """Move each row by short steps until no rate is negative, nor zero under a barrier."""
    theta = start.theta
    margin = np.minimum(start.barrier, FIRST_BARRIER) / 4 + 1e-9
    for attempt in range(40):
        point = Point(likelihood, theta, start.barrier, start.auxiliary)
        rates = point.rates.total
        outside = (rates < 0) | ((rates == 0) & (start.barrier > 0))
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
        theta = (theta - np.nan_to_num(step)).clip(start.lower, start.upper)
    return theta
