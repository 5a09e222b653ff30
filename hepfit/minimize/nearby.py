"""Fits near a known minimum, whose exact Hessian serves all their steps.

Such a step needs only the gradient, where one of the ladder forms and solves normal equations.
L-BFGS learns how the Hessian has changed on the way. Walls and bounds are left to the ladder.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from hepfit.arrays import Batch, Bools, Floats, Ints, column_dot
from hepfit.minimize import lbfgs
from hepfit.minimize.curvature import Curvature
from hepfit.minimize.problems import Fits, Minima
from hepfit.model.kernel import Hessian
from hepfit.model.likelihood import Likelihood, Point

# Each parameter that a fit holds, and the known minimum did not, costs a solution of the Hessian.
MOST_HELD = 4
# By then the ladder would have been quicker.
MOST_STEPS = 12
# A fit whose step promises more than this in −2 ln L is not near.
FAR = 4.0
# A step that does not lower the value is cut to this share.
SHRINK = 0.4
# Up to this many parameters, the whole covariance is formed, since one product is quickest.
MOST_DENSE = 800
# So many rows without a Jacobian take the room of one with it.
LIGHT_ROWS = 3


@dataclass
class _Flight(Batch):
    """The fits that are still under way."""

    row: Ints
    pinned: Floats  # (held, parameters, R): the covariance less u uᵀ for each u holds a parameter
    step: Floats
    moves: Floats  # these three are the `lbfgs.Pairs`
    gradient_changes: Floats
    rho: Floats


@dataclass(frozen=True)
class Nearby:
    """The Hessian of a minimum, in units of `scale`, which is 0 for what it holds."""

    hessian: Hessian
    scale: Floats  # (parameters, 1)

    @classmethod
    def of(cls, curvature: Curvature) -> Self | None:
        """Return that of a fit, unless it has a flat direction."""
        if curvature.undetermined.any():
            return None
        return cls(curvature.determined.hessian, curvature.determined.scale[:, None])

    def descend(self, likelihood: Likelihood, fits: Fits, tolerance: float) -> Minima:
        """Step each row until it expects to gain less than `tolerance`, or proves to be far."""
        theta = fits.theta.clip(fits.lower, fits.upper)
        minima = Minima(
            *vars(fits).values(),
            value=np.full(len(fits), np.inf),
            gradient=np.zeros(theta.shape),
            barrier=fits.counts,
            converged=np.zeros(len(fits), dtype=bool),
        ).take(np.arange(len(fits)))
        minima.theta = theta
        held = (fits.lower == fits.upper) & (self.scale > 0)
        if held.sum(axis=0).max() > MOST_HELD:
            return minima
        no_pairs = np.zeros((0, *theta.shape))
        flight = _Flight(
            np.arange(len(fits)),
            self._pinned(held),
            np.zeros(theta.shape),
            no_pairs,
            no_pairs,
            np.zeros((0, len(fits))),
        )
        with np.errstate(all="ignore"):  # a trial outside the domain is rejected by its value
            for _ in range(MOST_STEPS):
                going = self._advance(likelihood, minima, flight, held[:, flight.row], tolerance)
                if not going.any():
                    break
                flight = flight.take(going.nonzero()[0])
        return minima

    def _advance(
        self, likelihood: Likelihood, minima: Minima, flight: _Flight, held: Bools, tolerance: float
    ) -> Bools:
        """Try each step, move where it lowers the value, and plan the next. Say which go on."""
        here = minima.take(flight.row)
        theta = here.theta - flight.step
        value, gradient = _evaluated(likelihood, here, theta)
        lower = (value < here.value) & np.isfinite(gradient).all(axis=0)
        change = np.where(lower & ~held, gradient - here.gradient, 0.0)
        if np.isfinite(here.value).any():
            curvature = -column_dot(flight.step, change)
            flight.moves = np.concatenate([-flight.step[None], flight.moves])
            flight.gradient_changes = np.concatenate([change[None], flight.gradient_changes])
            flight.rho = np.vstack([np.where(curvature > 0, 1 / curvature, 0.0), flight.rho])
        for old, new in ((here.theta, theta), (here.value, value), (here.gradient, gradient)):
            np.copyto(old, new, where=lower)

        fixed = held | (self.scale == 0)
        slope = np.where(fixed, 0.0, here.gradient)
        pairs = lbfgs.Pairs(flight.moves, flight.gradient_changes, flight.rho)
        step = lbfgs.solve(pairs, slope, partial(self._solve, flight.pinned))
        step[fixed] = 0.0
        decrement = column_dot(slope, step)
        flight.step = np.where(lower, step, SHRINK * flight.step)
        settled = lower & (abs(decrement) < tolerance)
        here.converged = settled & (_gain_off_bounds(here, fixed) < tolerance)
        minima.put(flight.row, here)
        target = here.theta - flight.step
        within = ((here.lower <= target) & (target <= here.upper)).all(axis=0)
        return np.asarray(~settled & within & (decrement < FAR) & np.isfinite(here.value))

    def _solve(self, pinned: Floats, vectors: Floats) -> Floats:
        """Return the covariance times each row's vector, given what the row holds."""
        if len(self.scale) <= MOST_DENSE:
            solved: Floats = self._covariance @ vectors
        else:
            solved = self.scale * self.hessian.solve(self.scale * vectors)
        for column in pinned:
            solved -= column * column_dot(column, vectors)
        return solved

    @cached_property
    def _covariance(self) -> Floats:
        return self.scale * self.hessian.solve(np.diag(self.scale[:, 0]))

    def _pinned(self, held: Bools) -> Floats:
        """Condition the covariance on each row's `held` parameters, one after the other."""
        pinned, waiting = np.zeros((0, *held.shape)), held.copy()
        while waiting.any():
            first = waiting & (waiting.cumsum(axis=0) == 1)
            column = self._solve(pinned, first.astype(float))
            variance = np.where(first.any(axis=0), column_dot(first, column), 1.0)
            pinned = np.concatenate([pinned, [column / np.sqrt(variance)]])
            waiting &= ~first
        return pinned


def _evaluated(likelihood: Likelihood, fits: Fits, theta: Floats) -> tuple[Floats, Floats]:
    """Return the value and the gradient of each fit at `theta`."""
    value, gradient = np.empty(len(fits)), np.empty(theta.shape)
    for first in range(0, len(fits), size := LIGHT_ROWS * likelihood.kernel.batch_size):
        part = slice(first, first + size)
        arrays = (np.ascontiguousarray(x[:, part]) for x in (theta, fits.counts, fits.auxiliary))
        point = Point(likelihood, *arrays)
        value[part], gradient[:, part] = point.value, point.gradient
    return value, gradient


def _gain_off_bounds(minima: Minima, fixed: Bools) -> Floats:
    """Return the most that the parameters which took no step could gain, were they let go."""
    room = np.where(minima.gradient > 0, minima.theta - minima.lower, minima.upper - minima.theta)
    gain: Floats = (2 * abs(minima.gradient) * room).sum(axis=0, where=fixed & (room > 0))
    return gain
