"""Tail probabilities from toys, with their Monte Carlo uncertainties.

The probability of a toy is known under both hypotheses, so every toy serves both, weighted by
p(toy | hypothesis) / Σ N_h p(toy | h). This is multiple importance sampling with the balance
heuristic of Veach and Guibas. No weight exceeds that of plain counting, 1/N, and the toys of one
hypothesis fill the far tail of the other.
"""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.inference.toys.ensembles import Outcomes
from hepfit.inference.toys.fits import TIE

# A tail that holds only the other hypothesis's toys needs this many effective ones.
ENOUGH = 10

TESTED, ALTERNATIVE = 0, 1


class Estimate(NamedTuple):
    """A probability, or a ratio of two."""

    value: float
    error: float  # one standard deviation; more toys reduce it
    doubt: float = 0.0  # how far the failed fits could move the value
    bound: float | None = None  # where the toys cannot vouch for the value: it lies below this

    @property
    def uncertainty(self) -> float:
        return math.hypot(self.error, self.doubt)


class Tails:
    """The toys of one test, in falling order of the statistic."""

    def __init__(self, samples: Sequence[Outcomes]) -> None:
        self.samples, pooled = samples, Outcomes.join(samples)
        self.sizes = [len(sample) for sample in samples]
        self.failed = int(np.isnan(pooled.statistic).sum())
        order = (-pooled.statistic).argsort(kind="stable")
        good = len(order) - self.failed  # NaN sorts last
        self.negated = -pooled.statistic[order[:good]]
        self.own = (order < self.sizes[TESTED])[:good]
        odds = np.exp(pooled.log_ratio[order].clip(-600, 600))
        total = self.sizes[TESTED] * odds + sum(self.sizes[ALTERNATIVE:])
        weights = [odds / total, 1 / total]
        self.weights = [item[:good] / item[:good].sum() for item in weights]
        self.lost = [float(item[good:].sum()) for item in weights]

    def reach(self, statistic: float) -> int:
        """Return how many toys have a statistic this large. Ties count."""
        return int(self.negated.searchsorted(TIE - statistic * (1 - 1e-9), side="right"))

    def count(self, hypothesis: int, statistic: float) -> int:
        """Return how many of them belong to one hypothesis."""
        return int((self.own[: self.reach(statistic)] == (hypothesis == TESTED)).sum())

    def p_value(self, statistic: float, hypothesis: int = TESTED) -> Estimate:
        """Return the probability of a statistic this large."""
        return self._ratio(statistic, hypothesis, None)

    def cls(self, statistic: float) -> Estimate:
        """Return the p-value of the tested hypothesis over that of the alternative."""
        return self._ratio(statistic, TESTED, ALTERNATIVE)

    def expected(self, level: float, ratio: bool) -> Estimate:
        """Return `cls` or `p_value` at the statistic that a share `level` of the alternative's
        toys reach."""
        # Whole counts make a quantile jump, so its noise is measured over ±3σ.
        spread = 3 * math.sqrt(level * (1 - level) / self.sizes[ALTERNATIVE])
        levels = [level, max(level - spread, level / 3), level + spread]
        places = self.weights[ALTERNATIVE].cumsum().searchsorted(levels)
        centre, *sides = (
            self._ratio(-self.negated[place], TESTED, ALTERNATIVE if ratio else None)
            for place in places.clip(max=len(self.negated) - 1)
        )
        logs = [abs(math.log(side.value / centre.value)) for side in sides]
        jump = max(sum(logs) / 6, max(logs) / 4)
        return centre._replace(error=math.hypot(centre.error, jump * centre.value))

    def _ratio(self, statistic: float, above: int, below: int | None) -> Estimate:
        reach = self.reach(statistic)
        value, influence, effective = self._tail(reach, above)
        doubt = self.lost[above] / value
        # The other hypothesis's toys must also lie at the tail's edge, which holds most of it.
        edge = self.count(1 - above, statistic + 3 * TIE) < sum(self.sizes) - self.sizes[above]
        vouched = self.count(above, statistic) or (effective >= ENOUGH and edge and value > 1e-200)
        bound = 3 / self.sizes[above]  # at 95% confidence, for no toy in the tail
        if below is not None:
            divisor, other, _ = self._tail(reach, below)
            value, bound, influence = value / divisor, bound / divisor, influence - other
            doubt += self.lost[below] / divisor
        # The number of toys of each hypothesis is fixed, which takes out the variance of its mean.
        parts = [part for part in (influence[self.own], influence[~self.own]) if len(part)]
        variance = sum(part.var() * len(part) for part in parts)
        # A handful of toys tell little about their own spread.
        error = math.sqrt(variance + (reach < len(self.own)) / effective**2)
        return Estimate(value, value * error, value * doubt, None if vouched else min(bound, 1.0))

    def _tail(self, reach: int, hypothesis: int) -> tuple[float, Floats, float]:
        """Return a tail's probability, each toy's influence on its logarithm, and the effective
        number of toys in it."""
        weights = self.weights[hypothesis]
        if not reach:
            return 1 / self.sizes[hypothesis], 0 * weights, 1.0
        probability = 1.0 if reach == len(weights) else min(float(weights[:reach].sum()), 1.0)
        shares = weights[:reach] / probability
        influence = -weights
        influence[:reach] += shares
        return probability, influence, 1 / float(shares @ shares)
