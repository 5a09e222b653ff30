"""The one retry ladder, and the extra care that a reported fit gets."""

from dataclasses import dataclass
from functools import partial
from typing import Literal, get_args

import numpy as np

from hepfit.arrays import Bools, Floats, Ints
from hepfit.errors import check_choice
from hepfit.minimize import minuit
from hepfit.minimize.curvature import Curvature
from hepfit.minimize.descent import descend, returning
from hepfit.minimize.problems import Fits, Minima
from hepfit.minimize.restarts import distant_starts, other_starts, scattered_starts, vanished
from hepfit.minimize.steps import gauss_newton, newton, restrained
from hepfit.model.likelihood import Likelihood

MinimizerName = Literal["newton", "migrad"]

# Bounds on g·d, which is the distance to the minimum in units of −2 ln L.
TIGHT = 1e-9
LOOSE = 1e-4
# A minimum must be this much lower than another to count as a different one.
DISTINCT = 1e-5
# With this many rows in a batch, restarts from random points cost next to nothing.
SMALL = 400


@dataclass(frozen=True)
class Minimizer:
    """Minimises batches of fits of one likelihood."""

    likelihood: Likelihood
    name: MinimizerName = "newton"
    signal: int = 0  # the position of the parameter of interest

    def __post_init__(self) -> None:
        check_choice("minimizer", self.name, get_args(MinimizerName))

    def minimize(self, fits: Fits, tolerance: float = TIGHT, known: Minima | None = None) -> Minima:
        """Find a local minimum of each row: Gauss-Newton, then exact Newton, then MIGRAD.

        A restart is given up after the first rung unless it may beat its `known` minimum.
        """
        likelihood = self.likelihood
        if self.name == "migrad":
            return minuit.migrad(likelihood, fits, tolerance)
        minima = descend(likelihood, fits, gauss_newton, tolerance, patience=40, known=known)
        patience = 100 if known is not None and known.converged.all() else 300
        exact = partial(descend, likelihood, rule=newton, tolerance=tolerance, patience=patience)
        # MIGRAD gets out of where Newton steps stall, but they are far quicker to finish.
        rescue = partial(minuit.migrad, likelihood, tolerance=tolerance, rounds=2)
        settle = partial(exact, rule=restrained, tolerance=max(tolerance, DISTINCT / 10))
        for rung in (exact, settle, rescue, exact, settle):
            if not len(rows := self._stuck(minima, known)):
                break
            minima.put(rows, rung(minima.take(rows).restart()))
        return minima

    def search(
        self,
        minima: Minima,
        tolerance: float = TIGHT,
        effort: int = 6,
        cold: Floats | None = None,
        spared: Bools | None = None,
    ) -> Minima:
        """Restart each row from the other side of up to `effort` parameters, and keep the lowest.

        A reported fit also restarts from `cold` and from its mirror image, unless it is `spared`.
        If it proves to have several minima, is so strained that it probably has, or is small, it
        restarts from random points.
        """
        rows, kernel = minima.converged.nonzero()[0], self.likelihood.kernel
        reported = tolerance <= TIGHT and kernel.is_curved
        several = self._suspect(minima, reported)
        scattered = np.full(len(minima), tolerance > TIGHT)
        extra = []
        if reported:
            chosen = np.arange(len(rows)) if spared is None else (~spared[rows]).nonzero()[0]
            owners, starts = distant_starts(self.likelihood, minima.take(rows[chosen]), cold)
            extra = [(chosen[owners], starts)]
        while len(rows):
            offers = [other_starts(self.likelihood, minima.take(rows), effort), *extra]
            owners, starts = (np.hstack(parts) for parts in zip(*offers, strict=True))
            rows, different = self.retry(minima, rows[owners], starts, tolerance)
            several[different], extra = True, []
            if not len(rows) and len(rows := (several & ~scattered).nonzero()[0]):
                scattered[rows] = True
                count = min(4 * effort, max(kernel.batch_size // 2, 4))
                starts = scattered_starts(self.likelihood, minima.take(rows), count, self.signal)
                rows, _ = self.retry(minima, rows.repeat(count), starts, tolerance)
        return minima

    def retry(
        self, minima: Minima, rows: Ints, starts: Floats, tolerance: float = TIGHT
    ) -> tuple[Ints, Ints]:
        """Fit some rows again from other starts, and keep the results that are lower.

        Returns the rows that improved, and those in which any other minimum appeared.
        """
        if not len(rows):
            return rows, rows
        own = minima.take(rows)
        known = np.where(own.converged, own.value, np.inf)
        trials = self.minimize(own.restart(starts), max(tolerance, LOOSE), own)
        values = np.where(trials.converged, trials.value, 0.0)
        different = rows[trials.converged & (abs(values - known) > 30 * max(tolerance, LOOSE))]
        lower = (trials.converged & (trials.value < known - DISTINCT - tolerance)).nonzero()[0]
        if not len(lower):
            return lower, different
        lower = lower[trials.value[lower].argsort()]
        improved, first, *_ = np.unique_all(rows[lower])
        best = trials.take(lower[first])
        if tolerance < LOOSE:
            best = self.minimize(best.restart(), tolerance)
        minima.put(improved, best)
        return improved[best.converged], different

    def finish(self, minimum: Minima) -> tuple[Minima, Curvature]:
        """Make sure that one fit is no saddle point, and let MIGRAD have the last word."""
        twice = np.zeros(2, dtype=np.intp)
        for _ in range(10):
            curvature = Curvature(self.likelihood, minimum)
            if (direction := curvature.downhill()) is not None:
                starts = minimum.theta + np.outer(direction, [1, -1])
                if len(self.retry(minimum, twice, starts)[0]):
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

    def _suspect(self, minima: Minima, reported: bool) -> Bools:
        """Return the rows that deserve random restarts even before a second minimum shows."""
        kernel, lost = self.likelihood.kernel, vanished(self.likelihood, minima)
        # A signal that vanishes is ordinary, and no reason to spend more.
        lost[self.signal : self.signal + 1] = False
        # Half a χ² of the bins, 2σ high, with room for the 3σ at which hypotheses are tested.
        strained = minima.value > kernel.bins / 2 + (2 * kernel.bins) ** 0.5 + 5
        worthwhile = (strained | (kernel.batch_size >= SMALL)) & reported
        suspect: Bools = minima.converged & (worthwhile | lost.any(axis=0))
        return suspect

    def _stuck(self, minima: Minima, known: Minima | None) -> Ints:
        """Return the rows that are inside the domain, short of a minimum, and worth more work."""
        stuck = ~minima.converged & (minima.value < np.inf)
        if known is not None and stuck.any():
            stuck &= ~known.converged | (minima.value < known.value + 1)
            with np.errstate(invalid="ignore"):
                stuck &= ~returning(self.likelihood, minima, known)
        return stuck.nonzero()[0]
