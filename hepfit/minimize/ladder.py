"""The one retry ladder, and the extra care that a reported fit gets."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Literal, NamedTuple, get_args

import numpy as np

from hepfit.arrays import Bools, Floats, Ints
from hepfit.errors import check_choice
from hepfit.minimize import minuit
from hepfit.minimize.curvature import Curvature
from hepfit.minimize.descent import descend, returning
from hepfit.minimize.policy import DISTINCT, REPORTED, TIGHT, Policy, RandomStarts
from hepfit.minimize.policy import LOOSE as LOOSE
from hepfit.minimize.problems import Fits, Minima
from hepfit.minimize.restarts import distant_starts, other_starts, scattered_starts, vanished
from hepfit.minimize.steps import StepRule, gauss_newton, newton
from hepfit.model.likelihood import Likelihood

MinimizerName = Literal["newton", "migrad"]

ROUGH = 1e-3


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
    Rung(gauss_newton, 150, 1e-4),
    Rung(newton, 300, 1e-4),
    Rung(None, 2, 1e-6),
    Rung(gauss_newton, 150, ROUGH),
)
# A restart has only to show that it goes lower.
SHORT_LADDER = (Rung(gauss_newton, 40, 1e-4), Rung(gauss_newton, 80, 1e-4))


@dataclass(frozen=True)
class Minimizer:
    """Minimises batches of fits of one likelihood."""

    likelihood: Likelihood
    name: MinimizerName = "newton"
    signal: int = 0  # the position of the parameter of interest

    def __post_init__(self) -> None:
        check_choice("minimizer", self.name, get_args(MinimizerName))

    def minimize(
        self, fits: Fits, policy: Policy = TIGHT, fallbacks: Sequence[Floats] = ()
    ) -> Minima:
        """Minimise each row as hard as `policy` says. Check `converged` in the result.

        A fit that fails begins again from each of `fallbacks`, which are (parameters, 1).
        """
        minima = self._nearest(fits, policy)
        for start in fallbacks:
            failed = (~minima.converged).nonzero()[0]
            self.retry(minima, failed, start.repeat(len(failed), axis=1), policy)
        return self.search(minima, policy)

    def _nearest(self, fits: Fits, policy: Policy, known: Minima | None = None) -> Minima:
        """Find a local minimum of each row, climbing the ladder with those that need it.

        A restart is given up once it cannot beat its `known` minimum.
        """
        tolerance = policy.tolerance
        if self.name == "migrad":
            return minuit.migrad(self.likelihood, fits, tolerance)
        ladder = LADDER if policy.persistent else (Rung(gauss_newton, 80, 0.0),)
        first, *others = ladder if known is None else SHORT_LADDER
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
        policy: Policy = REPORTED,
        cold: Floats | None = None,
        spared: Bools | None = None,
    ) -> Minima:
        """Restart each row from the other side of some parameters, and keep the lowest.

        A reported fit also restarts from `cold` and from its mirror image, unless it is `spared`,
        and from random points if it proves or is likely to have several minima.
        """
        rows, random = minima.converged.nonzero()[0], policy.random_starts
        extra = []
        if policy.distant_starts and self.likelihood.kernel.is_curved:
            chosen = np.arange(len(rows)) if spared is None else (~spared[rows]).nonzero()[0]
            owners, starts = distant_starts(self.likelihood, minima.take(rows[chosen]), cold)
            extra = [(chosen[owners], starts)]
        suspect = self._suspect(minima, random) if random else None
        several = self._flip(minima, rows, policy, extra) if policy.flips or extra else rows[:0]
        if random and suspect is not None:
            suspect[several] = True
            self._scatter(minima, suspect.nonzero()[0], policy, random)
        return minima

    def _flip(
        self,
        minima: Minima,
        rows: Ints,
        policy: Policy,
        extra: Sequence[tuple[Ints, Floats]] = (),
    ) -> Ints:
        """Try other sides until none is lower. Return the rows that showed a second minimum."""
        several = rows[:0]
        while len(rows):
            offers = [other_starts(self.likelihood, minima.take(rows), policy.flips), *extra]
            owners, starts = (np.hstack(parts) for parts in zip(*offers, strict=True))
            rows, different = self.retry(minima, rows[owners], starts, policy)
            several, extra = np.concatenate([several, different]), ()
        return several

    def _scatter(self, minima: Minima, rows: Ints, policy: Policy, random: RandomStarts) -> None:
        """Restart from random points. In a small model, go on while that brings anything new."""
        kernel = self.likelihood.kernel
        for seed in range(1 + random.larger_rounds if self._small(minima, random) else 1):
            if not len(rows := rows[minima.converged[rows]]):
                break
            count = random.larger_round if seed else random.first_round(kernel.bins, kernel.shared)
            starts = scattered_starts(self.likelihood, minima.take(rows), count, self.signal, seed)
            improved, different = self.retry(minima, rows.repeat(count), starts, policy)
            self._flip(minima, improved, policy)
            if seed:
                rows = improved
            else:  # a second minimum or a vanished factor is reason enough for one larger round
                rows = np.unique_all(np.r_[different, rows[self._lost(minima)[rows]]]).values

    def retry(
        self, minima: Minima, rows: Ints, starts: Floats, policy: Policy
    ) -> tuple[Ints, Ints]:
        """Fit some rows again from other starts, and keep the results that are lower.

        Returns the rows that improved, and those in which any other minimum appeared.
        """
        if not len(rows):
            return rows, rows
        own = minima.take(rows)
        known = np.where(own.converged, own.value, np.inf)
        tolerance = policy.tolerance
        loose = max(tolerance, LOOSE.tolerance)
        trials = self._nearest(own.restart(starts), replace(policy, tolerance=loose), own)
        lower = trials.value < known - DISTINCT - tolerance
        higher = trials.converged & (trials.value > known + 30 * loose)
        different = rows[higher | (trials.value < known - 30 * loose)]
        if not len(chosen := lower.nonzero()[0]):
            return chosen, different
        chosen = chosen[trials.value[chosen].argsort()]
        improved, first, *_ = np.unique_all(rows[chosen])
        best = trials.take(chosen[first])
        if len(rough := (~best.converged | (tolerance < loose)).nonzero()[0]):
            best.put(rough, self._nearest(best.take(rough), policy))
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
                if len(self.retry(minimum, twice, starts, REPORTED)[0]):
                    minimum = self.search(minimum, REPORTED)
                    continue
            if self.name == "migrad":
                return minimum, curvature
            polished = minuit.polish(self.likelihood, minimum, curvature, REPORTED.tolerance)
            if polished.value[0] > minimum.value[0] - DISTINCT:
                return polished, curvature
            minimum = self.minimize(polished, REPORTED)
        minimum.converged[:] = False
        return minimum, curvature

    @staticmethod
    def _small(minima: Minima, random: RandomStarts) -> bool:
        return len(minima.theta) + len(minima.counts) <= random.small_model

    def _suspect(self, minima: Minima, random: RandomStarts) -> Bools:
        """Return the rows that deserve random restarts even before a second minimum shows."""
        kernel = self.likelihood.kernel
        # Half a χ² of the bins, 2σ high, with room for the 3σ at which hypotheses are tested.
        strained = minima.value > kernel.bins / 2 + (2 * kernel.bins) ** 0.5 + 5
        worthwhile = strained | (self._small(minima, random) and kernel.is_curved)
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
