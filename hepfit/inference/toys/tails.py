"""Tail probabilities from weighted toys, with their Monte Carlo uncertainties.

The variance of an estimate is that of the sum of each toy's *influence* on its logarithm. Within a
stratified sample only the differences between neighbours count (Wolter, *Introduction to Variance
Estimation*, chapter 8), besides the noise of the larger sample from which it was chosen.
"""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple, TypeVar

import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.inference.toys.fits import TIE

# The rows of the weights: the tested μ, the background, and what the expected values assume.
TESTED, BACKGROUND, EXPECTED = 0, 1, -1
# A significance also has the background as it would be fitted if the expected signal were seen.
# Where it has no row of its own, that is the tested one.
FORESEEN = -2
# A tail that plain counting would find empty needs this many effective toys,
ENOUGH = 10
# and CLb this many before anything is divided by it.
FEWEST = 3
# An empty tail is below this many toys, at 95% confidence.
EMPTY_TAIL = 3
# Weights have a mean of 1. Less than this means that the toys miss most of a hypothesis, and to
# scale them up to 1 would make much of its few far toys.
LEAST_MEAN_WEIGHT = 0.25
# A probability is raised to this, so that it has a logarithm.
SMALLEST = 1e-300
# Whole counts make a quantile jump, so its noise is found by moving its level by these many σ.
SHIFTS = np.linspace(-3, 3, 25)
CHANCES = np.exp(-(SHIFTS**2) / 2) / np.exp(-(SHIFTS**2) / 2).sum()
# A large statistic has lost this share to rounding, and a tail below the second has lost all.
RELATIVE_TIE, SMALLEST_TAIL = 1e-6, 1e-200

Values = TypeVar("Values", float, Floats)


class Estimate(NamedTuple):
    """A probability, or a ratio of two. It is NaN where the toys say nothing."""

    value: float
    error: float  # one standard deviation; more toys reduce it
    doubt: float = 0.0  # how far the failed fits could move the value
    bound: float | None = None  # where the toys cannot vouch for the value: it lies below this

    @property
    def uncertainty(self) -> float:
        return math.hypot(self.error, self.doubt)


@dataclass(frozen=True)
class Sampling:
    """How toys were sampled. Equal toys that follow each other are listed once."""

    copies: Floats
    neighbours: Bools  # whether each toy and the next come from one ordered sample
    oversampling: float  # how many were drawn for each that was kept
    each: float  # the number of toys for each hypothesis

    def variance(self, influence: Floats) -> float:
        """Return the variance of the sum of a quantity, given its value for one copy of each."""
        steps = (influence[1:] - influence[:-1])[self.neighbours]
        within, overall = float(steps @ steps) / 2, float(self.copies @ influence**2)
        return within + (overall - within) / self.oversampling


class Tail(NamedTuple):
    probability: float
    influence: Floats
    effective: float  # the number of toys of equal weight that would be as good


class Tails:
    """The distribution of one statistic under a few hypotheses."""

    def __init__(self, statistic: Floats, log_weights: Floats, sampling: Sampling) -> None:
        self.statistic, self.sampling = statistic, sampling
        failed = np.isnan(statistic)
        self.least = float(np.fmin.reduce(statistic, initial=math.inf))
        weights = np.exp(log_weights)
        total = weights @ sampling.copies
        self.lost = weights[:, failed] @ sampling.copies[failed] / np.maximum(total, SMALLEST)
        weights[:, failed] = 0.0
        scale = np.maximum(weights @ sampling.copies, LEAST_MEAN_WEIGHT * sampling.copies.sum())
        self.weights: Floats = weights / scale[:, None]

    def p_value(self, statistic: float, hypothesis: int = TESTED) -> Estimate:
        """Return the probability of a statistic this large. Ties count."""
        return self._estimate(statistic, hypothesis, None)[0]

    def cls(self, statistic: float) -> Estimate:
        """Return the p-value of the tested hypothesis over that of the background."""
        if self._tail(statistic, BACKGROUND).effective < FEWEST:
            return Estimate(math.nan, math.nan)
        return self._estimate(statistic, TESTED, BACKGROUND)[0]

    def expected(self, level: float, ratio: bool, hypothesis: int = TESTED) -> Estimate:
        """Return `cls`, or `p_value`, at the statistic that a share `level` of outcomes reach."""
        falling, cumulative = self._sorted
        if not len(falling):
            return Estimate(math.nan, math.nan)
        statistic = float(falling[cumulative[EXPECTED, :-1].searchsorted(level)])
        below = BACKGROUND if ratio else None
        estimate, influence = self._estimate(statistic, hypothesis, below)
        # The level of that statistic is uncertain too, and the result moves with it. In a run of
        # ties the nearer end of the run is what can cross the level.
        ends = [self._tail(edge, EXPECTED) for edge in (statistic, statistic + 3 * TIE)]
        tail = min(ends, key=lambda end: abs(end.probability - level))
        noise = tail.probability * tail.influence
        if not (sigma := math.sqrt(self.sampling.variance(noise))):
            return estimate
        shifted = falling[cumulative[EXPECTED, :-1].searchsorted(level - sigma * SHIFTS)]
        reached = np.searchsorted(-falling, -_threshold(shifted), side="right") - 1
        logs = np.log(np.maximum(cumulative[:, reached], SMALLEST))
        moved = logs[hypothesis] - logs[BACKGROUND] if ratio else logs[hypothesis]
        spread = math.sqrt(CHANCES @ (moved - moved[len(SHIFTS) // 2]) ** 2)
        influence = influence + math.copysign(spread, moved[-1] - moved[0]) * noise / sigma
        return estimate._replace(
            error=estimate.value * math.sqrt(self.sampling.variance(influence))
        )

    def histogram(self, hypothesis: int, edges: Floats) -> Floats:
        """Return the probability of each bin of the statistic."""
        weights = self.weights[hypothesis] * self.sampling.copies
        return np.histogram(np.nan_to_num(self.statistic), edges, weights=weights)[0]

    def quantile(self, hypothesis: int, level: float) -> float:
        """Return the statistic that a share `level` of a hypothesis's outcomes reach."""
        falling, cumulative = self._sorted
        return float(falling[cumulative[hypothesis, :-1].searchsorted(level)])

    @cached_property
    def _sorted(self) -> tuple[Floats, Floats]:
        """The statistics in falling order, and each hypothesis's probability down to each."""
        order = (-self.statistic).argsort()[: np.isfinite(self.statistic).sum()]  # NaN sorts last
        weights = self.weights[:, order] * self.sampling.copies[order]
        return self.statistic[order], weights.cumsum(axis=1)

    def _estimate(self, statistic: float, above: int, below: int | None) -> tuple[Estimate, Floats]:
        value, influence, effective = self._tail(statistic, above)
        doubt, bound = self.lost[above] / value, EMPTY_TAIL / self.sampling.each
        vouched = value > 0.5 / self.sampling.each or (
            effective >= ENOUGH and value > SMALLEST_TAIL
        )
        # A handful of toys tell little about their own spread.
        few = 0.0 if value == 1 else 1 / max(effective, 1.0)
        if below is not None:
            divisor, other, _ = self._tail(statistic, below)
            value, bound, influence = value / divisor, bound / divisor, influence - other
            doubt += self.lost[below] / divisor
        error = math.sqrt(self.sampling.variance(influence) + few**2)
        limit = None if vouched else min(bound, 1.0)
        return Estimate(value, value * error, float(value * doubt), limit), influence

    def _tail(self, statistic: float, hypothesis: int) -> Tail:
        weights, copies = self.weights[hypothesis], self.sampling.copies
        if (threshold := _threshold(statistic)) <= self.least:
            return Tail(1.0, np.zeros(len(weights)), float(copies.sum()))
        inside = np.where(self.statistic >= threshold, weights, 0.0)
        if (probability := min(float(inside @ copies), 1.0)) < SMALLEST:
            return Tail(SMALLEST, np.zeros(len(weights)), 0.0)
        shares = inside / probability
        return Tail(probability, shares - weights, 1 / float(copies @ shares**2))


def _threshold(statistic: Values) -> Values:
    """Return the least value that ties with a statistic. A large one has lost some digits."""
    return statistic * (1 - RELATIVE_TIE) - TIE
