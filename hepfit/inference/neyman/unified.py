"""The ordering of Feldman and Cousins (arXiv:physics/9711021), by the likelihood ratio."""

import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.errors import ComputationError
from hepfit.inference.neyman.family import Family, last
from hepfit.inference.neyman.orderings import Region

# The first outcomes to be ranked, in widths from the observation and from 0: dense around 1.
OFFSETS = np.exp(np.sinh(np.linspace(-3.3, 4.2, 90)))
# Log-likelihood ratios this close are tied, and ties are accepted.
TIE = 1e-10
# A table that outgrows this has found no order among the outcomes.
MOST_OUTCOMES = 20_000
UNRANKED = (
    "the likelihood ratio does not rank this family's outcomes, because its density is unbounded "
    "or too noisy; use the central or the upper ordering"
)
# A density is unbounded if its logarithm falls by the first within the second, in widths of μ.
SPIKE_HEIGHT, SPIKE_WIDTH = 0.01, 1e-6
# A gap between outcomes is cut into this many pieces, until its probability is only rounding.
PIECES, ROUNDING = 16, 1e-14
# Outcomes too large to be ranked may hold this share of α.
UNRANKED_SHARE = 1e-7
# For the picture, the cut on ln R is bisected this many times, from this value up.
CUT_STEPS, LOWEST_CUT = 24, -50.0
# It tabulates so many outcomes at each μ, out to tails of this share of α, and so many at an edge.
SHOWN_OUTCOMES, SHOWN_TAIL, SHOWN_AT_EDGE = 8, 0.1, 5


class FeldmanCousins:
    """Accept outcomes in falling order of R = L(x | μ) / L(x | μ̂).

    The denominators are kept in a table of outcomes. It grows only where the edge of the outcomes
    that outrank the observation must be known better to tell a p-value from α.
    """

    def __init__(self, family: Family, alpha: float) -> None:
        self.family, self.alpha = family, alpha
        near = family.within(family.estimate + family.width * np.array([-SPIKE_WIDTH, SPIKE_WIDTH]))
        if family.peak > family.log_density(family.observed, near).max() + SPIKE_HEIGHT:
            raise ComputationError(UNRANKED)
        self.x, self.peaks = np.array([family.observed]), np.array([family.peak])
        spread = np.ptp([family.quantile(p, np.array(family.estimate)) for p in (0.25, 0.75)])
        spread = min(spread, family.farthest)
        offsets = max(spread, family.step) * np.r_[-OFFSETS, 0, OFFSETS]
        self._tabulate(np.r_[family.observed + offsets, offsets[::3], 0])

    def ceilings(self, mu: Floats) -> Floats:
        ends = np.r_[: len(mu) - 1, 1 : len(mu)]
        while True:
            ranks = self._ranks(mu)
            own = ranks[:, [self.x.searchsorted(self.family.observed)]]
            better = (ranks > own + TIE)[ends]
            if self.family.discrete:
                # The p-value jumps where an outcome changes rank, so an island of accepted μ may
                # lie between two that are rejected. Only what outranks at both is sure to count.
                better = np.tile(np.logical_and(*np.split(better, 2)), (2, 1))
            least, most = self._probability(better, mu[ends])
            highest = np.where(own[ends, 0] > -np.inf, 1 - least, 0.0)
            unsure = (1 - most <= self.alpha) & (self.alpha < highest) & (most - least > ROUNDING)
            gaps = np.flatnonzero(np.diff(better[unsure]).any(axis=0))
            if not self._tabulate(np.linspace(self.x[gaps], self.x[gaps + 1], PIECES + 1).ravel()):
                return np.asarray(highest.reshape(2, -1).max(axis=0))

    def check_summable(self, mu: Floats) -> None:
        """Raise if outcomes too large to be ranked matter at the ends of the interval."""
        if (self.family.at(mu).sf(self.family.farthest) > UNRANKED_SHARE * self.alpha).any():
            raise ComputationError(
                f"outcomes above {self.family.farthest:.3g} matter here, and SciPy cannot sum "
                "their probabilities; use the central or the upper ordering"
            )

    def regions(self, mu: Floats) -> list[Region]:
        tail = SHOWN_TAIL * self.alpha
        low, high = (self.family.quantile(p, mu) for p in (tail, 1 - tail))
        self._tabulate(np.linspace(low, high, SHOWN_OUTCOMES).ravel())
        gaps = np.flatnonzero(np.diff(self._accepted(mu)).any(axis=0))
        self._tabulate(np.linspace(self.x[gaps], self.x[gaps + 1], SHOWN_AT_EDGE).ravel())
        changes = np.diff(self._accepted(mu), prepend=False, append=False)
        x = np.r_[-np.inf, self.x[1:-1], np.inf]
        return [
            [(x[start], x[stop - 1]) for start, stop in np.flatnonzero(row).reshape(-1, 2)]
            for row in changes
        ]

    def _accepted(self, mu: Floats) -> Bools:
        """Return which of the table's outcomes each μ accepts."""
        ranks = self._ranks(mu)

        def enough(cut: Floats) -> Bools:
            least, most = self._probability(ranks >= cut[:, None] - TIE, mu)
            return (least + most) / 2 >= 1 - self.alpha

        cuts = last(enough, np.full(len(mu), LOWEST_CUT), 1.0, CUT_STEPS)
        return ranks >= cuts[:, None] - TIE

    def _ranks(self, mu: Floats) -> Floats:
        """Return ln R for each μ and each outcome of the table."""
        return np.asarray(
            np.fmax(self.family.log_density(self.x, mu[:, None]) - self.peaks, -np.inf)
        )

    def _probability(self, chosen: Bools, mu: Floats) -> tuple[Floats, Floats]:
        """Bound the probability of each row's chosen outcomes, whose edges lie in gaps."""
        rows, gaps = np.nonzero(np.diff(chosen))
        left, right = self.family.at(mu[rows]).cdf(
            [self.x[gaps], self.x[gaps + 1] - self.family.step]
        )
        leaving = chosen[rows, gaps]
        least, most = (
            chosen[:, -1] + np.bincount(rows, np.where(leaving, stop, -start), len(mu))
            for start, stop in ((right, left), (left, right))
        )
        return least.astype(float), most.astype(float)

    def _tabulate(self, x: Floats) -> bool:
        """Add outcomes to the table, and say whether any was new."""
        x = x[abs(x) < self.family.farthest]
        if not len(x := np.setdiff1d(x.round() if self.family.discrete else x, self.x)):
            return False
        if len(self.x) > MOST_OUTCOMES:
            raise ComputationError(UNRANKED)
        order = np.r_[self.x, x].argsort()
        self.x, self.peaks = (
            np.r_[self.x, x][order],
            np.r_[self.peaks, self.family.best(x)[1]][order],
        )
        return True
