"""The one retry ladder, and the extra care that a reported fit gets."""

from dataclasses import dataclass
from typing import Literal, get_args

import numpy as np

from hepfit.arrays import Ints
from hepfit.errors import check_choice
from hepfit.minimize import minuit
from hepfit.minimize.curvature import Curvature
from hepfit.minimize.descent import descend
from hepfit.minimize.problems import Fits, Minima
from hepfit.minimize.restarts import other_starts
from hepfit.minimize.steps import gauss_newton, newton
from hepfit.model.likelihood import Likelihood

MinimizerName = Literal["newton", "migrad"]

# Bounds on g·d, which is the distance to the minimum in units of −2 ln L.
TIGHT = 1e-9
LOOSE = 1e-4
# A minimum must be this much lower than another to count as a different one.
DISTINCT = 1e-5


@dataclass(frozen=True)
class Minimizer:
    """Minimises batches of fits of one likelihood."""

    likelihood: Likelihood
    name: MinimizerName = "newton"

    def __post_init__(self) -> None:
        check_choice("minimizer", self.name, get_args(MinimizerName))

    def minimize(self, fits: Fits, tolerance: float = TIGHT) -> Minima:
        """Find a local minimum of each row: Gauss-Newton, then exact Newton, then MIGRAD."""
        likelihood = self.likelihood
        if self.name == "migrad":
            return minuit.migrad(likelihood, fits, tolerance)
        minima = descend(likelihood, fits, gauss_newton, tolerance, patience=50)
        if len(rows := _stuck(minima)):
            rest = minima.take(rows).restart()
            minima.put(rows, descend(likelihood, rest, newton, tolerance, patience=200))
        if len(rows := _stuck(minima)):
            minima.put(rows, minuit.migrad(likelihood, minima.take(rows).restart(), tolerance))
        return minima

    def search(self, minima: Minima, tolerance: float = TIGHT, most: int = 6) -> Minima:
        """Restart from the other side of each parameter that may have two, and keep the lowest."""
        rows = minima.converged.nonzero()[0]
        while len(rows):
            owners, starts = other_starts(self.likelihood, minima.take(rows), most)
            rows = rows[owners]
            rows = self.retry(minima, rows, minima.take(rows).restart(starts), tolerance)
        return minima

    def retry(self, minima: Minima, rows: Ints, fits: Fits, tolerance: float = TIGHT) -> Ints:
        """Run other fits of some rows, keep those that end lower, and return their rows."""
        if not len(rows):
            return rows
        trials = self.minimize(fits, max(tolerance, LOOSE))
        known = np.where(minima.converged, minima.value, np.inf)[rows]
        lower = (trials.converged & (trials.value < known - DISTINCT)).nonzero()[0]
        lower = lower[trials.value[lower].argsort()]
        improved, first = np.unique_all(rows[lower])[:2] if len(lower) else (lower, lower)
        if len(improved):
            best = trials.take(lower[first])
            minima.put(improved, best if tolerance >= LOOSE else self.minimize(best.restart()))
        return improved

    def finish(self, minimum: Minima) -> tuple[Minima, Curvature]:
        """Make sure that one fit is no saddle point, and let MIGRAD have the last word."""
        twice = np.zeros(2, dtype=np.intp)
        for _ in range(10):
            curvature = Curvature(self.likelihood, minimum)
            if (direction := curvature.downhill()) is not None:
                starts = minimum.theta + np.outer(direction, [1, -1])
                if len(self.retry(minimum, twice, minimum.take(twice).restart(starts))):
                    minimum = self.search(minimum)
                    continue
            if self.name == "migrad":
                return minimum, curvature
            polished = minuit.polish(self.likelihood, minimum, curvature, TIGHT)
            if polished.value[0] > minimum.value[0] - DISTINCT:
                return polished, curvature
            minimum = self.search(self.minimize(polished.restart()))
        minimum.converged[:] = False
        return minimum, curvature


def _stuck(minima: Minima) -> Ints:
    """Return the rows that are inside the domain, but short of a minimum."""
    return (~minima.converged & np.isfinite(minima.value)).nonzero()[0]
