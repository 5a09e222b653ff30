"""The one retry ladder: what is tried, in turn, until a fit has found its nearest minimum."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np

from hepfit.minimize import minuit, restarts
from hepfit.minimize.descent import descend
from hepfit.minimize.policy import LOOSE as LOOSE
from hepfit.minimize.policy import Policy
from hepfit.minimize.problems import Fits, Minima
from hepfit.minimize.steps import StepRule, gauss_newton, newton
from hepfit.model.likelihood import Likelihood

MinimizerName = Literal["newton", "migrad"]


class Rung(NamedTuple):
    """One attempt, which begins where the last one ended."""

    rule: StepRule | Literal["migrad"]
    most_trials: int  # or runs of MIGRAD
    least_tolerance: float = 0.0  # a policy that asks for more precision gets only this


LADDER = (
    Rung(gauss_newton, 40),
    Rung(newton, 30),
    Rung(gauss_newton, 100, 1e-6),
    Rung(newton, 50, 1e-6),
    Rung(gauss_newton, 150, 1e-4),
    Rung(newton, 300, 1e-4),
    Rung("migrad", 2, 1e-6),
    Rung(gauss_newton, 150, 1e-3),
)
# For a policy that is not persistent.
QUICK_LADDER = (Rung(gauss_newton, 80),)
# A restart has only to show that it goes lower. If it does, it gets the whole ladder.
RESTART_TOLERANCE = 1e-4
RESTART_LADDER = (
    Rung(gauss_newton, 40, RESTART_TOLERANCE),
    Rung(gauss_newton, 80, RESTART_TOLERANCE),
)


@dataclass(frozen=True)
class Ladder:
    """Finds the nearest minimum of each fit of a batch."""

    likelihood: Likelihood
    name: MinimizerName

    def climb(self, fits: Fits, policy: Policy, known: Minima | None = None) -> Minima:
        """Minimise each row. Only those that fail on one rung go on to the next.

        With `known` minima the fits are restarts, which end early if they will not beat those.
        """
        if known is not None:
            first, *others = RESTART_LADDER
        else:
            first, *others = LADDER if policy.persistent else QUICK_LADDER
        if self.name == "migrad":
            tolerance = max(policy.tolerance, first.least_tolerance)
            return minuit.migrad(self.likelihood, fits, tolerance)
        minima = self._attempt(first, fits, policy, known)
        for rung in others:
            # No rung helps a fit that found no valid rates.
            unfinished = ~minima.converged & (minima.value < np.inf)
            if known is not None and unfinished.any():
                unfinished &= restarts.promising(self.likelihood, minima, known)
            if not len(rows := unfinished.nonzero()[0]):
                break
            own = None if known is None else known.take(rows)
            minima.put(rows, self._attempt(rung, minima.take(rows).restart(), policy, own))
        return minima

    def _attempt(self, rung: Rung, fits: Fits, policy: Policy, known: Minima | None) -> Minima:
        tolerance = max(policy.tolerance, rung.least_tolerance)
        if rung.rule == "migrad":
            return minuit.migrad(self.likelihood, fits, tolerance, rung.most_trials)
        return descend(self.likelihood, fits, rung.rule, tolerance, rung.most_trials, known)
