"""The one retry ladder, and the extra care that a reported fit gets."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NamedTuple, get_args

import numpy as np

from hepfit.arrays import Bools, Floats, Ints
from hepfit.errors import check_choice
from hepfit.minimize import minuit
from hepfit.minimize.curvature import Curvature
from hepfit.minimize.descent import descend, returning
from hepfit.minimize.problems import Fits, Minima
from hepfit.minimize.restarts import distant_starts, other_starts, scattered_starts, vanished
from hepfit.minimize.steps import StepRule, gauss_newton, newton
from hepfit.model.likelihood import Likelihood

MinimizerName = Literal["newton", "migrad"]

# Bounds on g·d, which is the distance to the minimum in units of −2 ln L.
TIGHT = 1e-9
LOOSE = 1e-4
ROUGH = 1e-3
# A minimum must be this much lower than another to count as a different one.
DISTINCT = 1e-5
# With this many rows in a batch, restarts from random points cost next to nothing.
SMALL = 400
# Rounds of random starts, at most, for a fit of a small model that keeps finding lower minima.
ROUNDS = 6


class Rung(NamedTuple):
    rule: StepRule | None  # None is MIGRAD
    patience: int
    tolerance: float  # the least that is asked for


# Exact steps finish what is slow near a minimum, and damped ones follow a valley. Where that leads
# to an infinite factor there is no minimum to find, so the tolerance has to give way.
LADDER = (
    Rung(gauss_newton, 40, 0.0),
    Rung(newton, 30, 0.0),
    Rung(gauss_newton, 100, 1e-6),
    Rung(newton, 50, 1e-6),
    Rung(gauss_newton, 150, LOOSE),
    Rung(newton, 300, LOOSE),
    Rung(None, 2, 1e-6),
    Rung(gauss_newton, 150, ROUGH),
)
# A restart has only to show that it goes lower.
SHORT_LADDER = (Rung(gauss_newton, 40, LOOSE), Rung(gauss_newton, 80, LOOSE))


@dataclass(frozen=True)
class Minimizer:
    """Minimises batches of fits of one likelihood."""

    likelihood: Likelihood
    name: MinimizerName = "newton"
    signal: int = 0  # the position of the parameter of interest

    def __post_init__(self) -> None:
        check_choice("minimizer", self.name, get_args(MinimizerName))

    def minimize(self, fits: Fits, tolerance: float = TIGHT, known: Minima | None = None) -> Minima:
        """Find a local minimum of each row, climbing the ladder with those that need it.

        A restart is given up once it cannot beat its `known` minimum.
        """
        if self.name == "migrad":
            return minuit.migrad(self.likelihood, fits, tolerance)
        first, *others = LADDER if known is None else SHORT_LADDER
        minima = self._climb(first, fits, tolerance, known)
        for rung in others:
            if not len(rows := self._stuck(minima, known)):
                break
            own = None if known is None else known.take(rows)
            minima.put(rows, self._climb(rung, minima.take(rows).restart(), tolerance, own))
        return minima

    def _climb(self, rung: Rung, fits: Fits, tolerance: float, known: Minima | None) -> Minima:
        tolerance = max(tolerance, rung.tolerance)
        if rung.rule is None:
            return minuit.migrad(self.likelihood, fits, tolerance, rung.patience)
        return descend(self.likelihood, fits, rung.rule, tolerance, rung.patience, known)

    def search(
        self,
        minima: Minima,
        tolerance: float = TIGHT,
        effort: int = 6,
        cold: Floats | None = None,
        spared: Bools | None = None,
    ) -> Minima:
        """Restart each row from the other side of up to `effort` parameters, and keep the lowest.

        A reported fit also restarts from `cold` and from its mirror image, unless it is `spared`,
        and from random points if it proves or is likely to have several minima.
        """
        rows, reported = minima.converged.nonzero()[0], tolerance <= TIGHT
        extra = []
        if reported and self.likelihood.kernel.is_curved:
            chosen = np.arange(len(rows)) if spared is None else (~spared[rows]).nonzero()[0]
            owners, starts = distant_starts(self.likelihood, minima.take(rows[chosen]), cold)
            extra = [(chosen[owners], starts)]
        suspect = self._suspect(minima) if reported else None
        several = self._flip(minima, rows, tolerance, effort, extra)
        if suspect is not None:
            suspect[several] = True
            self._scatter(minima, suspect.nonzero()[0], effort)
        return minima

    def _flip(
        self,
        minima: Minima,
        rows: Ints,
        tolerance: float,
        effort: int,
        extra: Sequence[tuple[Ints, Floats]] = (),
    ) -> Ints:
        """Try other sides until none is lower. Return the rows that showed a second minimum."""
        several = rows[:0]
        while len(rows):
            offers = [other_starts(self.likelihood, minima.take(rows), effort), *extra]
            owners, starts = (np.hstack(parts) for parts in zip(*offers, strict=True))
            rows, different = self.retry(minima, rows[owners], starts, tolerance)
            several, extra = np.concatenate([several, different]), ()
        return several

    def _scatter(self, minima: Minima, rows: Ints, effort: int) -> None:
        """Restart from random points. In a small model, go on while that brings anything new."""
        size = self.likelihood.kernel.batch_size
        for seed in range(ROUNDS if size >= SMALL else 1):
            if not len(rows := rows[minima.converged[rows]]):
                break
            count = min(4 * effort * (6 if seed else 1), max(size // 2, 4))
            starts = scattered_starts(self.likelihood, minima.take(rows), count, self.signal, seed)
            improved, different = self.retry(minima, rows.repeat(count), starts)
            self._flip(minima, improved, TIGHT, effort)
            if seed:
                rows = improved
            else:  # a second minimum or a vanished factor is reason enough for one larger round
                rows = np.unique_all(np.r_[different, rows[self._lost(minima)[rows]]]).values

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
        loose = max(tolerance, LOOSE)
        trials = self.minimize(own.restart(starts), loose, own)
        lower = trials.value < known - DISTINCT - tolerance
        higher = trials.converged & (trials.value > known + 30 * loose)
        different = rows[higher | (trials.value < known - 30 * loose)]
        if not len(chosen := lower.nonzero()[0]):
            return chosen, different
        chosen = chosen[trials.value[chosen].argsort()]
        improved, first, *_ = np.unique_all(rows[chosen])
        best = trials.take(chosen[first])
        if len(rough := (~best.converged | (tolerance < LOOSE)).nonzero()[0]):
            best.put(rough, self.minimize(best.take(rough), tolerance))
        # A lower point that is no minimum still disproves the old one, unless it is next to it.
        kept = best.value < known[chosen[first]] - np.where(best.converged, DISTINCT, ROUGH)
        minima.put(improved[kept], best.take(kept.nonzero()[0]))
        return improved[kept & best.converged], different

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
            minimum = self.search(self.minimize(polished))
        minimum.converged[:] = False
        return minimum, curvature

    def _suspect(self, minima: Minima) -> Bools:
        """Return the rows that deserve random restarts even before a second minimum shows."""
        kernel = self.likelihood.kernel
        # Half a χ² of the bins, 2σ high, with room for the 3σ at which hypotheses are tested.
        strained = minima.value > kernel.bins / 2 + (2 * kernel.bins) ** 0.5 + 5
        worthwhile = strained | (kernel.batch_size >= SMALL and kernel.is_curved)
        suspect: Bools = minima.converged & (worthwhile | self._lost(minima))
        return suspect

    def _lost(self, minima: Minima) -> Bools:
        """Return the rows in which a factor has vanished. For the signal's, that is ordinary."""
        lost = vanished(self.likelihood, minima)
        lost[self.signal : self.signal + 1] = False
        return np.asarray(lost.any(axis=0))

    def _stuck(self, minima: Minima, known: Minima | None) -> Ints:
        """Return the rows that are inside the domain, short of a minimum, and worth more work."""
        stuck = ~minima.converged & (minima.value < np.inf)
        if known is not None and stuck.any():
            stuck &= ~known.converged | (minima.value < known.value + 1)
            with np.errstate(invalid="ignore"):
                stuck &= ~returning(self.likelihood, minima, known)
        return stuck.nonzero()[0]
