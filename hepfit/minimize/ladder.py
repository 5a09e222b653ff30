"""The one retry ladder: what is tried, in turn, until a fit has found its nearest minimum."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.minimize import minuit
from hepfit.minimize.descent import descend
from hepfit.minimize.pieces import piece_by_piece
from hepfit.minimize.policy import Policy
from hepfit.minimize.problems import Fits, Minima
from hepfit.minimize.steps import StepRule, gauss_newton, newton
from hepfit.minimize.walls import EAGER, PATIENT, Schedule
from hepfit.model.likelihood import Likelihood
from hepfit.names import MinimizerName


class Rung(NamedTuple):
    """One descent, which begins where the last one ended, with its dual and damping forgotten."""

    rule: StepRule
    most_trials: int
    least_tolerance: float = 0.0  # a policy that asks for more precision gets only this
    schedule: Schedule = PATIENT

    def tolerance(self, policy: Policy) -> float:
        return max(policy.tolerance, self.least_tolerance)


# Damped Gauss-Newton steps follow a valley, and exact ones finish what is slow near a minimum, so
# they take turns. Where a valley leads to an infinite factor there is no minimum to find, and the
# tolerance has to give way. tests/minimize/test_heuristics.py has a fit that needs each rung.
LADDER = (
    Rung(gauss_newton, 40, schedule=EAGER),  # nearly every fit ends here
    Rung(newton, 30),
    Rung(gauss_newton, 100, 1e-6),
    Rung(newton, 50, 1e-6),
    Rung(gauss_newton, 150, 1e-4),
    Rung(newton, 300, 1e-4),
)
# A policy that is not persistent gets this alone: enough to work a barrier down at several walls.
QUICK = Rung(gauss_newton, 80, schedule=EAGER)
# A restart has only to show that it goes lower. If it does, it gets the whole ladder.
RESTART = Rung(gauss_newton, 40, 1e-4, EAGER)


@dataclass(frozen=True)
class Ladder:
    """Finds the nearest minimum of each fit of a batch. MIGRAD, if named, replaces the rungs."""

    likelihood: Likelihood
    name: MinimizerName

    def climb(self, fits: Fits, policy: Policy) -> Minima:
        """Minimise each row. Only those that fail on one rung go on to the next."""
        if self.name == "migrad":
            return minuit.migrad(self.likelihood, fits, policy.tolerance)
        if not (policy.persistent and (kinks := self.likelihood.kinks)):
            return self._climb(LADDER if policy.persistent else [QUICK], policy, fits)
        minima = self._climb(LADDER[:1], policy, fits)
        if len(rows := np.flatnonzero(~minima.converged & (minima.value < np.inf))):
            smooth, stalled = partial(self._climb, LADDER, policy), minima.take(rows).restart()
            minima.put(rows, piece_by_piece(kinks, stalled, smooth, policy.tolerance))
        return minima

    def _climb(self, rungs: Sequence[Rung], policy: Policy, fits: Fits) -> Minima:
        first, *others = rungs
        minima = self._descend(first, fits, policy)
        for rung in others:
            # No rung helps a fit that found no valid rates.
            if not len(rows := np.flatnonzero(~minima.converged & (minima.value < np.inf))):
                break
            minima.put(rows, self._descend(rung, minima.take(rows).restart(), policy))
        return minima

    def restart(self, known: Minima, theta: Floats, policy: Policy) -> Minima:
        """Fit again from `theta`, only far enough to see which rows beat their `known` minimum."""
        fits = known.restart(theta)
        if self.name == "migrad":
            return minuit.migrad(self.likelihood, fits, RESTART.tolerance(policy))
        return self._descend(RESTART, fits, policy, known)

    def _descend(
        self, rung: Rung, fits: Fits, policy: Policy, known: Minima | None = None
    ) -> Minima:
        tolerance = rung.tolerance(policy)
        return descend(
            self.likelihood, fits, rung.rule, tolerance, rung.most_trials, known, rung.schedule
        )
