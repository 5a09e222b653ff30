"""What a descent knows about the fits that it has in flight."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hepfit.arrays import Batch, Bools, Floats, Ints
from hepfit.minimize.problems import Fits, Minima

# The count that an empty bin is first given, once a step has driven its rate negative. It is small
# beside one event, and a bin with more than this keeps its own rate away from 0.
FIRST_BARRIER = 0.02


@dataclass
class Plan(Batch):
    """Each row's next step, with what it should bring and what was learnt on the way here."""

    # The trial point is θ − length × step − length² × correction.
    step: Floats
    correction: Floats
    length: Floats
    # Newton's decrement, gradient · step: the fall in −2 ln L that a full step should bring.
    decrement: Floats
    rates: Floats  # at θ
    rate_drop: Floats  # over a full step, to first order
    nonlinearity: Floats  # what the rates' departure from that cost before the last correction
    damping: Floats  # Levenberg and Marquardt's λ
    # The dual variable of each bin, which tends to n/ν, and its change over a full step.
    dual: Floats
    dual_step: Floats
    # The pairs of L-BFGS, as (pairs, parameters, R) with the newest first.
    moves: Floats
    gradient_changes: Floats
    rho: Floats  # 1/(move · gradient change), or 0 for a pair that is not to be used


@dataclass
class State(Plan, Minima):
    """Fits in flight. `value` includes the barrier, and is ∞ until a trial has been accepted."""

    row: Ints  # the place of each in the caller's batch
    trials: Ints
    walled: Bools  # the bins that have a barrier
    barrier_count: Floats  # the count that those are given
    highest_count: Floats  # that count may rise to this, which falls with it

    @classmethod
    def begin(cls, fits: Fits, rows: Ints, pairs: int) -> Self:
        """Return some of the fits, with no step yet, so that their first trial is their start.

        Earlier `Minima` keep their barrier, since a new one could push them off their minimum.
        """
        part = fits.take(rows)
        barrier = part.barrier if isinstance(part, Minima) else part.counts.copy()
        walled = barrier > part.counts
        by_parameter, by_bin = part.theta.shape, part.counts.shape
        return cls(
            theta=np.clip(part.theta, part.lower, part.upper, out=part.theta),
            lower=part.lower,
            upper=part.upper,
            counts=part.counts,
            auxiliary=part.auxiliary,
            value=np.full(len(rows), np.inf),
            gradient=np.zeros(by_parameter),
            barrier=barrier,
            converged=np.zeros(len(rows), dtype=bool),
            step=np.zeros(by_parameter),
            correction=np.zeros(by_parameter),
            length=np.ones(len(rows)),
            decrement=np.zeros(len(rows)),
            rates=np.ones(by_bin),
            rate_drop=np.zeros(by_bin),
            nonlinearity=np.zeros(len(rows)),
            damping=np.zeros(len(rows)),
            dual=np.ones(by_bin),
            dual_step=np.zeros(by_bin),
            moves=np.zeros((pairs, *by_parameter)),
            gradient_changes=np.zeros((pairs, *by_parameter)),
            rho=np.zeros((pairs, len(rows))),
            row=rows,
            trials=np.zeros_like(rows),
            walled=walled,
            barrier_count=barrier.min(axis=0, where=walled, initial=FIRST_BARRIER),
            highest_count=np.full(len(rows), FIRST_BARRIER),
        )

    def trial(self) -> Floats:
        """Return the point to try next, within the bounds."""
        theta = self.theta - self.length * (self.step + self.length * self.correction)
        return np.minimum(np.maximum(theta, self.lower), self.upper)

    def update(self, rows: Bools, **fields: Floats) -> None:
        """Take some fields' new values, in some rows."""
        if rows.all():
            vars(self).update(fields)
            return
        for name, array in fields.items():
            np.copyto(getattr(self, name), array, where=rows)

    def minima(self) -> Minima:
        """Return where the fits are now."""
        return Minima(*(getattr(self, name) for name in Minima.__dataclass_fields__))
