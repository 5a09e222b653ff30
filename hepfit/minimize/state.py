"""What a descent knows about its rows."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.minimize.problems import Fits, Minima

# The count that an empty bin is first given, once a step has driven its rate negative.
FIRST_BARRIER = 0.02


@dataclass
class State(Minima):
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
    damping: Floats  # shortens the step along flat directions
    decrement: Floats  # g·step: twice the fall that a full step should bring
    ratio: Floats  # n/ν in each bin, and how a full step should change it
    ratio_step: Floats
    moves: Floats  # (memory, parameters, R), the newest first
    changes: Floats
    trust: Floats  # 1/(move·change), or 0 for a pair that is not to be used

    @classmethod
    def begin(cls, fits: Fits, first: int, stop: int, memory: int) -> Self:
        """Return some of the fits, with no step yet, so that their first trial is their start.

        Earlier `Minima` keep their barrier, since a new one could push them off their minimum.
        """
        row = np.arange(first, stop)
        part = fits.take(row)
        np.clip(part.theta, part.lower, part.upper, out=part.theta)
        barrier = part.barrier if isinstance(part, Minima) else part.counts.copy()
        walled = barrier > part.counts
        return cls(
            *(part.theta, part.lower, part.upper, part.counts, part.auxiliary),
            value=np.full(len(row), np.inf),
            gradient=np.zeros(part.theta.shape),
            barrier=barrier,
            converged=np.zeros(len(row), dtype=bool),
            row=row,
            age=np.zeros_like(row),
            epsilon=barrier.min(axis=0, where=walled, initial=FIRST_BARRIER),
            walled=walled.astype(float),
            step=np.zeros(part.theta.shape),
            bow=np.zeros(part.theta.shape),
            length=np.ones(len(row)),
            rates=np.ones(part.counts.shape),
            fall=np.zeros(part.counts.shape),
            mismatch=np.zeros(len(row)),
            damping=np.zeros(len(row)),
            decrement=np.zeros(len(row)),
            ratio=np.ones(part.counts.shape),
            ratio_step=np.zeros(part.counts.shape),
            moves=np.zeros((memory, *part.theta.shape)),
            changes=np.zeros((memory, *part.theta.shape)),
            trust=np.zeros((memory, len(row))),
        )
