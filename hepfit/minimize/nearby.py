"""Fits near a known minimum, whose Hessian serves all their steps.

Such a step needs only the gradient, where one of the ladder forms and solves normal equations.
L-BFGS learns how the Hessian has changed on the way. Walls are left to the ladder.
"""

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Self

import numpy as np

from hepfit.arrays import Batch, Bools, Floats, Ints, column_dot, slices
from hepfit.minimize import lbfgs
from hepfit.minimize.curvature import Curvature
from hepfit.minimize.hessians import equilibrated
from hepfit.minimize.problems import Fits, Minima
from hepfit.model.kernel import Hessian
from hepfit.model.likelihood import Likelihood, Point

# Each parameter that a fit holds, and the known minimum did not, costs a solution of the Hessian.
MOST_HELD = 4
# By then the ladder would have been quicker. A toy of a large model has far to go, and dear rungs.
MOST_STEPS, MOST_STEPS_OF_TOY = 12, 25
# Any other fit is not near if its step promises more than this in −2 ln L.
FAR = 4.0
# L-BFGS keeps this many pairs, since it has more to learn here than on the ladder.
PAIRS = 6
# A step that does not lower the value is cut to this share.
SHRINK = 0.4
# Up to this many parameters, the whole covariance is formed, since one product is quickest.
MOST_DENSE = 800
# So many rows without a Jacobian take the room of one with it.
LIGHT_ROWS = 3
# A bin is weighted as if it had this many more events, so that an empty one stays finite.
LEAST_RATE = 1e-3


@dataclass
class _Running(Batch):
    """The fits that are still under way."""

    row: Ints
    held: Bools  # the parameters that the row holds and the Hessian does not
    pinned: Floats  # (held, parameters, R): the covariance less u uᵀ for each u holds a parameter
    step: Floats
    moves: Floats  # these three are the `lbfgs.Pairs`
    gradient_changes: Floats
    rho: Floats

    def remember(self, change: Floats) -> None:
        """Keep the last step, given its change of the gradient. One to a bound tells nothing."""
        curvature = -column_dot(self.step, change)
        telling = (curvature > 0) & ~self.step.any(axis=0, where=self.held)
        self.moves = np.concatenate([-self.step[None], self.moves[: PAIRS - 1]])
        self.gradient_changes = np.concatenate([change[None], self.gradient_changes[: PAIRS - 1]])
        self.rho = np.vstack([np.where(telling, 1 / curvature, 0.0), self.rho[: PAIRS - 1]])


@dataclass(frozen=True)
class Nearby:
    """The Hessian of a minimum, in units of `scale`, which is 0 for what it holds."""

    hessian: Hessian
    scale: Floats  # (parameters, 1)
    same_counts: bool = True  # whether the fits have the minimum's counts, or are its toys

    @classmethod
    def of(cls, curvature: Curvature) -> Self | None:
        """Return that of a fit, unless it has a flat direction."""
        if curvature.undetermined.any():
            return None
        return cls(curvature.determined.hessian, curvature.determined.scale[:, None])

    @classmethod
    def for_toys(cls, likelihood: Likelihood, theta: Floats, held: Bools) -> Self | None:
        """Return Fisher's information at the truth `theta`, unless it has no inverse."""
        point = likelihood.at(theta, likelihood.asimov(theta))
        information = point.information(1 / (point.positive_rates + LEAST_RATE))
        hessian, scale = equilibrated(information, np.where(held, np.inf, 0.0))
        return (
            cls(hessian, scale[:, None], same_counts=False) if hessian.positive_definite else None
        )

    def descend(self, likelihood: Likelihood, fits: Fits, tolerance: float) -> Minima:
        """Step each row until it expects to gain less than `tolerance`, or proves to be far."""
        theta = fits.theta.clip(fits.lower, fits.upper)
        minima = Minima(
            theta,
            fits.lower.copy(),
            fits.upper.copy(),
            fits.counts.copy(),
            fits.auxiliary.copy(),
            value=np.full(len(fits), np.inf),
            gradient=np.zeros(theta.shape),
            barrier=fits.counts.copy(),
            converged=np.zeros(len(fits), dtype=bool),
        )
        held = (fits.lower == fits.upper) & (self.scale > 0)
        if held.sum(axis=0).max() > MOST_HELD:
            return minima
        no_pairs = np.zeros((0, *theta.shape))
        running = _Running(
            np.arange(len(fits)),
            held,
            self._pinned(held),
            np.zeros(theta.shape),
            no_pairs,
            no_pairs,
            np.zeros((0, len(fits))),
        )
        with np.errstate(all="ignore"):  # a trial outside the domain is rejected by its value
            for _ in range(MOST_STEPS if self.same_counts else MOST_STEPS_OF_TOY):
                going = self._advance(likelihood, minima, running, tolerance)
                if not going.any():
                    break
                if not going.all():
                    running = running.take(going.nonzero()[0])
        return minima

    def _advance(
        self, likelihood: Likelihood, minima: Minima, running: _Running, tolerance: float
    ) -> Bools:
        """Try each step, move where it lowers the value, and plan the next. Say which go on."""
        here, fixed = minima.take(running.row), running.held | (self.scale == 0)
        theta = (here.theta - running.step).clip(here.lower, here.upper)
        value, gradient = _evaluated(likelihood, here, theta)
        accepted = (value <= here.value) & np.isfinite(value + gradient.sum(axis=0))
        if np.isfinite(here.value).any():
            running.remember(np.where(accepted & ~fixed, gradient - here.gradient, 0.0))
        for old, new in ((here.theta, theta), (here.value, value), (here.gradient, gradient)):
            np.copyto(old, new, where=accepted)

        slope = np.where(fixed, 0.0, here.gradient)
        pairs = lbfgs.Pairs(running.moves, running.gradient_changes, running.rho)
        step = np.where(fixed, 0.0, lbfgs.solve(pairs, slope, partial(self._solve, running.pinned)))
        decrement = column_dot(slope, step)
        running.step = np.where(accepted, step, SHRINK * running.step)
        if (settled := accepted & (abs(decrement) < tolerance)).any():
            here.converged = settled & (_gain_off_bounds(here, fixed) < tolerance)
        minima.put(running.row, here)
        going: Bools = ~settled & np.isfinite(here.value + decrement)
        if self.same_counts:
            going &= decrement < FAR
        return going & self._stop_at_bounds(here, running, going)

    def _stop_at_bounds(self, here: Minima, running: _Running, going: Bools) -> Bools:
        """End each step at the first bound, which then holds. Say which rows hold few enough."""
        room = here.theta - np.where(running.step > 0, here.lower, here.upper)
        past = abs(running.step / room)
        farthest = np.fmax.reduce(past, axis=0)
        if not (blocked := going & (farthest > 1)).any():
            return going
        first = blocked & (past == farthest)
        running.step = np.where(first, room, running.step / np.where(blocked, farthest, 1.0))
        few: Bools = (running.held | first).sum(axis=0) <= MOST_HELD
        running.held = running.held | (first & few)
        running.pinned, running.rho[:, blocked] = self._pinned(running.held), 0.0
        return few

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
    for part in slices(len(fits), LIGHT_ROWS * likelihood.kernel.batch_size):
        arrays = (np.ascontiguousarray(x[:, part]) for x in (theta, fits.counts, fits.auxiliary))
        point = Point(likelihood, *arrays)
        value[part], gradient[:, part] = point.value, point.gradient_alone()
    return value, gradient


def _gain_off_bounds(minima: Minima, fixed: Bools) -> Floats:
    """Return the most that the parameters which took no step could gain, were they let go."""
    room = np.where(minima.gradient > 0, minima.theta - minima.lower, minima.upper - minima.theta)
    gain: Floats = (2 * abs(minima.gradient) * room).sum(axis=0, where=fixed & (room > 0))
    return gain
