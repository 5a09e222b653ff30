"""The search for a lower minimum: restart fits from other points, and keep what is lower."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Bools, Floats, Ints, slices
from hepfit.minimize.ladder import RESTART, Ladder
from hepfit.minimize.policy import DISTINCT, SURVEY, Policy, RandomStarts
from hepfit.minimize.problems import Minima
from hepfit.minimize.restarts import SAFETY_FACTOR
from hepfit.minimize.starts import Starts
from hepfit.minimize.starts.dips import dip_starts
from hepfit.minimize.starts.flips import flipped_starts, mirrored_starts
from hepfit.minimize.starts.scattered import scattered_starts
from hepfit.minimize.starts.vanished import revealing_fits, vanished

# A point that is no minimum still disproves the known one, if it is this much lower in −ln L.
DISPROOF = 1e-3
# A fit describes its data badly if the χ² of its bins is this many standard deviations high, after
# allowing this much for a hypothesis that is tested at about 3σ.
BAD_FIT_SIGMAS, HYPOTHESIS_CHI2 = 2.0, 10.0


class Outcome(NamedTuple):
    """The rows that restarts moved to a lower minimum, and those that showed any other minimum."""

    improved: Ints
    multimodal: Ints


@dataclass(frozen=True)
class Search:
    """Looks for lower minima as hard as its policy says. It changes `minima` in place."""

    ladder: Ladder
    policy: Policy
    poi: int
    minima: Minima

    def run(self, cold: Floats | None, spared: Bools | None) -> None:
        """Do all that the policy asks for. `Minimizer.search` explains the arguments."""
        rows, random = self.minima.converged.nonzero()[0], self.policy.random_starts
        if not (len(rows) and (self.policy.flips or self.policy.distant_starts or random)):
            return
        distant = []
        if self.policy.distant_starts and not self.ladder.likelihood.is_multilinear:
            distant = self._distant(rows if spared is None else rows[~spared[rows]], cold)
        if random is None:
            self._flip(rows, distant)
            return
        suspect = self._suspect(random)
        suspect[self._flip(rows, distant)] = True
        self._scatter(suspect.nonzero()[0], random)

    def retry(self, starts: Starts) -> Outcome:
        """Fit again from each start, and keep the lowest result of each row if it is lower."""
        if not len(rows := starts.row):
            return Outcome(rows, rows)
        known, tolerance = self.minima.take(rows), self.policy.tolerance
        to_beat = known.converged_value
        trials = self.ladder.restart(known, starts.theta, self.policy)
        noise = SAFETY_FACTOR * RESTART.tolerance(self.policy)
        higher = trials.converged & (trials.value > to_beat + noise)
        multimodal = rows[higher | (trials.value < to_beat - noise)]

        lower = (trials.value < to_beat - DISTINCT - tolerance).nonzero()[0]
        if not len(lower):
            return Outcome(lower, multimodal)
        lower = lower[trials.value[lower].argsort()]
        lowest = lower[np.unique_all(rows[lower]).indices]  # of each row
        best = trials.take(lowest)
        if len(rough := (~best.converged | (tolerance < RESTART.least_tolerance)).nonzero()[0]):
            best.put(rough, self.ladder.climb(best.take(rough), self.policy))
        kept = best.value < to_beat[lowest] - np.where(best.converged, DISTINCT, DISPROOF)
        self.minima.put(rows[lowest[kept]], best.take(kept.nonzero()[0]))
        return Outcome(rows[lowest[kept & best.converged]], multimodal)

    def _distant(self, rows: Ints, cold: Floats | None) -> list[Starts]:
        starts = [mirrored_starts(self.ladder.likelihood, self.minima, rows)]
        if cold is not None:
            starts.append(Starts(rows, cold.repeat(len(rows), axis=1)))
        return starts

    def _flip(self, rows: Ints, further: list[Starts]) -> Ints:
        """Move single parameters until that finds nothing lower. Return the multimodal rows."""
        multimodal = rows[:0]
        while len(rows) and (starts := [*self._promising(rows), *further]):
            rows, found = self.retry(Starts.join(starts))
            multimodal, further = np.concatenate([multimodal, found]), []
        return multimodal

    def _promising(self, rows: Ints) -> list[Starts]:
        """Return the starts that cheap scans around each minimum suggest."""
        likelihood, minima, policy = self.ladder.likelihood, self.minima, self.policy
        if likelihood.is_multilinear:
            return []
        starts, size = [], likelihood.kernel.batch_size
        with np.errstate(all="ignore"):  # a scan may leave the domain
            for part in (rows[own] for own in slices(len(rows), size)):
                if policy.flips:
                    starts.append(flipped_starts(likelihood, minima, part, policy.flips))
                    starts.extend(dip_starts(likelihood, minima, part, policy.full_scans))
                if policy.revivals:
                    owners, fits = revealing_fits(likelihood, minima, part, policy.revivals)
                    if len(owners):
                        starts.append(Starts(owners, self.ladder.climb(fits, SURVEY).theta))
        return starts

    def _scatter(self, rows: Ints, random: RandomStarts) -> None:
        """Restart from random points. In a small model, go on while that brings anything new."""
        kernel = self.ladder.likelihood.kernel
        count = random.first_round(kernel.bins, kernel.shared)
        multimodal = self._scatter_once(rows, count, seed=0).multimodal
        if not self._is_small(random):
            return
        rows = np.unique_all(np.r_[multimodal, rows[self._has_lost_a_factor()[rows]]]).values
        for seed in range(1, 1 + random.larger_rounds):
            rows = self._scatter_once(rows, random.larger_round, seed).improved

    def _scatter_once(self, rows: Ints, count: int, seed: int) -> Outcome:
        if not len(rows := rows[self.minima.converged[rows]]):
            return Outcome(rows, rows)
        minima = self.minima.take(rows)
        theta = scattered_starts(self.ladder.likelihood, minima, count, self.poi, seed)
        outcome = self.retry(Starts(rows.repeat(count), theta))
        self._flip(outcome.improved, [])
        return outcome

    def _suspect(self, random: RandomStarts) -> Bools:
        """Return the rows that deserve random starts even before a second minimum shows."""
        kernel, minima = self.ladder.likelihood.kernel, self.minima
        if self._is_small(random) and not kernel.is_multilinear:
            return minima.converged.copy()
        highest_chi2 = kernel.bins + BAD_FIT_SIGMAS * (2 * kernel.bins) ** 0.5 + HYPOTHESIS_CHI2
        bad_fit = 2 * minima.value > highest_chi2
        suspect: Bools = minima.converged & (bad_fit | self._has_lost_a_factor())
        return suspect

    def _is_small(self, random: RandomStarts) -> bool:
        floating = (self.minima.lower < self.minima.upper).any(axis=1).sum()
        return bool(floating + len(self.minima.counts) <= random.small_model)

    def _has_lost_a_factor(self) -> Bools:
        """Return the rows in which a factor has vanished. For the POI, that is ordinary."""
        lost = vanished(self.ladder.likelihood, self.minima)
        lost[self.poi] = False
        return np.asarray(lost.any(axis=0))
