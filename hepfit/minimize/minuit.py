"""iminuit: MIGRAD to finish a fit or to do all of it, and MINOS."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import replace

import numpy as np
from iminuit import Minuit

from hepfit.arrays import Floats, Ints
from hepfit.minimize.curvature import Curvature
from hepfit.minimize.descent import descend
from hepfit.minimize.problems import Fits, Minima
from hepfit.minimize.state import FIRST_BARRIER
from hepfit.minimize.steps import gauss_newton
from hepfit.minimize.walls import enter_domain, with_barrier
from hepfit.model.kernel import LEAST_CURVATURE
from hepfit.model.likelihood import Likelihood, Point

# iminuit's bookkeeping grows with the square of this, and soon outweighs a whole fit.
MOST_COORDINATES = 12
# Outside the domain MIGRAD needs a finite value to back away from.
OUTSIDE = 1e4
# MIGRAD stops when its EDM is below this times its `tol`. The EDM is half our decrement.
EDM_PER_TOL = 1e-3
# A run of MIGRAD may take so many calls, and so many more for each parameter.
CALLS, CALLS_PER_PARAMETER = 1000, 200

# A fit by MIGRAD alone begins anew, with fresh widths or a lower barrier, up to so many times.
MOST_RUNS = 30
# MIGRAD's EDM rests on its own estimate of the Hessian, and is often too small. So each run is
# asked for at least this tolerance, and then judged by a Newton decrement.
LOOSEST_RUN = 1e-8
# That decrement may exceed the tolerance by this factor, and need not be below what MIGRAD attains.
VERDICT_FACTOR, STRICTEST_VERDICT = 10.0, 1e-5
# Between runs a barrier shrinks by this factor, down to the steepest that MIGRAD can follow.
BARRIER_DIVISOR, LAST_BARRIER = 10.0, 1e-6
# On a limit, Minuit's transformation has no slope and a parameter could never leave. So it starts
# this many widths inside, or this share of its range.
LIMIT_MARGIN, LIMIT_SHARE = 1e-2, 0.25


class _Objective:
    """One fit as a function of MIGRAD's coordinates x, with θ = origin + directions · x."""

    errordef = Minuit.LIKELIHOOD

    def __init__(self, likelihood: Likelihood, start: Minima, directions: Floats) -> None:
        self.likelihood, self.start, self.directions = likelihood, start, directions
        self.x = np.full(directions.shape[1], np.nan)
        self.met_wall = np.zeros(start.counts.shape, dtype=bool)

    def at(self, x: Floats) -> Point:
        if not (x == self.x).all():
            start, self.x = self.start, np.array(x)
            theta = (start.theta + self.directions @ self.x[:, None]).clip(start.lower, start.upper)
            self.point = Point(self.likelihood, theta, start.barrier, start.auxiliary)
        return self.point

    def __call__(self, x: Floats) -> float:
        point = self.at(x)
        if np.isfinite(rise := float(point.value[0] - self.start.value[0])):
            return rise
        self.met_wall |= point.rates.total < 0
        return OUTSIDE

    def grad(self, x: Floats) -> Floats:
        return self.at(x).gradient[:, 0] @ self.directions


@contextmanager
def _quiet(minuit: Minuit) -> Iterator[None]:
    """Minuit prints to standard output, where results go, at a level that all its users share."""
    level, minuit.print_level = minuit.print_level, -1
    try:
        yield
    finally:
        minuit.print_level = level


def _run(objective: _Objective, minuit: Minuit, tolerance: float) -> Point:
    minuit.strategy, minuit.errors, minuit.tol = 0, 1.0, tolerance / 2 / EDM_PER_TOL
    with np.errstate(all="ignore"), _quiet(minuit):
        minuit.migrad(CALLS + CALLS_PER_PARAMETER * minuit.npar, iterate=1, use_simplex=False)
        return objective.at(np.array(minuit.values))


def polish(
    likelihood: Likelihood, minimum: Minima, curvature: Curvature, tolerance: float
) -> Minima:
    """Run MIGRAD from a minimum, in coordinates that whiten its Hessian."""
    directions = curvature.whitened(MOST_COORDINATES)
    if not (count := directions.shape[1]):
        return minimum
    objective = _Objective(likelihood, minimum, directions)
    objective.x, objective.point = np.zeros(count), curvature.point
    minuit = Minuit(objective, np.zeros(count), g2=lambda _: np.ones(count))
    point = _run(objective, minuit, tolerance)
    fall = curvature.point.value - point.value
    if not fall[0] > 0:
        return minimum
    return replace(minimum, theta=point.theta, value=minimum.value - fall, gradient=point.gradient)


def migrad(likelihood: Likelihood, fits: Fits, tolerance: float) -> Minima:
    """Minimise each row by MIGRAD alone, with the exact gradient."""
    with np.errstate(all="ignore"):
        rows = [_migrad(likelihood, fits.take([row]), tolerance) for row in range(len(fits))]
    return Minima.join(rows)


def _migrad(likelihood: Likelihood, fit: Fits, tolerance: float) -> Minima:
    def judged(theta: Floats, counts: Floats) -> Minima:
        """A descent of one trial takes no step: it only measures the Newton decrement."""
        here = Fits(theta, fit.lower, fit.upper, counts, fit.auxiliary)
        allowed = max(STRICTEST_VERDICT, VERDICT_FACTOR * tolerance)
        return descend(likelihood, here, gauss_newton, allowed, most_trials=1)

    state = judged(fit.theta, fit.counts)
    floating = (fit.lower < fit.upper)[:, 0].nonzero()[0]
    walled, barrier_count = state.barrier > fit.counts, FIRST_BARRIER
    can_move = len(floating) and np.isfinite(state.value[0])
    for _ in range(MOST_RUNS if can_move else 0):
        state.barrier = with_barrier(fit.counts, walled, barrier_count)
        state.theta = enter_domain(likelihood, state)
        objective, point = _run_with_limits(
            likelihood, state, floating, min(tolerance, LOOSEST_RUN)
        )
        stalled = point.value[0] > state.value[0] - tolerance
        state = judged(point.theta, state.barrier)
        met = objective.met_wall & ~walled & (fit.counts < FIRST_BARRIER)
        if met.any() and not state.converged[0]:
            walled, barrier_count = walled | met, FIRST_BARRIER
        elif walled.any() and barrier_count > LAST_BARRIER:
            barrier_count /= BARRIER_DIVISOR
        elif state.converged[0] or stalled:
            break
    if walled.any() and barrier_count > LAST_BARRIER:
        state.converged[:] = False
    state.counts = fit.counts
    state.value = Point(likelihood, state.theta, fit.counts, fit.auxiliary).value
    return state


def _run_with_limits(
    likelihood: Likelihood, start: Minima, floating: Ints, tolerance: float
) -> tuple[_Objective, Point]:
    """Run MIGRAD on the floating parameters, each in units of its own width."""
    point = start.point(likelihood)
    start.value = point.value
    # The mean of the exact n/ν² and Fisher's 1/ν gives an empty bin a finite weight too.
    weight = (point.ratio + 1) / (2 * point.positive_rates + LAST_BARRIER)
    curvature = abs(point.hessian(weight).diagonal())
    width = np.where(curvature > LEAST_CURVATURE, curvature, 1.0)[floating] ** -0.5
    directions = np.zeros((len(curvature), len(floating)))
    directions[floating, np.arange(len(floating))] = width
    lower, upper = (
        (bound - start.theta)[floating, 0] / width for bound in (start.lower, start.upper)
    )
    objective = _Objective(likelihood, start, directions)
    margin = np.minimum(LIMIT_MARGIN, LIMIT_SHARE * (upper - lower))
    x = np.clip(0.0, lower + margin, upper - margin)
    minuit = Minuit(objective, x if objective(x) < OUTSIDE else np.zeros_like(x))
    minuit.limits = list(zip(lower, upper, strict=True))
    return objective, _run(objective, minuit, tolerance)


def minos_errors(
    profile: Callable[[float], float], best: float, sigma: float, bounds: tuple[float, float]
) -> tuple[float, float] | None:
    """Return MINOS's errors on a profile of −2 ln L, or None where it finds none."""

    def cost(x: float) -> float:
        # Beyond a bound the profile goes on rising, so that MINOS needs no limits of its own.
        inside = min(max(best + sigma * x, bounds[0]), bounds[1])
        return profile(inside) + ((best - inside) / sigma + x) ** 2

    # MIGRAD only has to confirm the known minimum, and MINOS has no other parameter to fit.
    minuit = Minuit(cost, 0.0, grad=lambda x: [2 * x], g2=lambda _: [2.0])
    minuit.strategy, minuit.errors = 0, 1.0
    with _quiet(minuit):
        error = minuit.migrad().minos().merrors[0]
    if not error.is_valid:
        return None
    return max(sigma * error.lower, bounds[0] - best), min(sigma * error.upper, bounds[1] - best)
