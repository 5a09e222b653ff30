"""A probability density of one variable, on a fine grid."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike

from hepfit.arrays import Floats


@dataclass(frozen=True)
class Density:
    """Cells between `edges`, each with its share of the probability."""

    edges: Floats
    shares: Floats
    log_total: float  # what was divided out to make the shares sum to 1

    @classmethod
    def of(cls, edges: Floats, log_weights: Floats) -> "Density":
        top = log_weights.max()
        weights = np.exp(log_weights - top)
        return cls(edges, weights / weights.sum(), float(top + np.log(weights.sum())))

    @cached_property
    def centres(self) -> Floats:
        return (self.edges[1:] + self.edges[:-1]) / 2

    @cached_property
    def heights(self) -> Floats:
        return self.shares / np.diff(self.edges)

    @cached_property
    def below(self) -> Floats:
        """The probability below each edge."""
        return np.concatenate([[0.0], self.shares.cumsum()])

    @cached_property
    def above(self) -> Floats:
        """The probability above each edge, summed from the top to keep its precision."""
        return np.concatenate([self.shares[::-1].cumsum()[::-1], [0.0]])

    def quantile(self, level: ArrayLike) -> Floats:
        return np.asarray(np.interp(level, self.below, self.edges))  # type: ignore[arg-type]

    def tail(self, x: Floats) -> Floats:
        return np.interp(x, self.edges, self.above)

    def up_to(self, end: float) -> "Density":
        """Return the density of a range that ends earlier."""
        count = max(int(self.edges.searchsorted(end)), 1)
        shares = self.shares[:count]
        total = shares.sum() + 1e-300
        return Density(self.edges[: count + 1], shares / total, self.log_total + np.log(total))

    @property
    def mean(self) -> float:
        return float(self.shares @ self.centres)

    @property
    def deviation(self) -> float:
        return float(np.sqrt(self.shares @ (self.centres - self.mean) ** 2))

    @property
    def mode(self) -> float:
        # The narrow cells at the lower bound differ only by the noise of the integration.
        if self.heights[0] >= self.heights.max() * (1 - 1e-4):
            return float(self.edges[0])
        top = self.heights.argmax()
        return float(self.edges[-1] if top == len(self.shares) - 1 else self.centres[top])

    def highest(self, level: float) -> Floats:
        """Return the pieces (n, 2) of the shortest set that holds `level` of the probability."""
        order = (-self.heights).argsort(kind="stable")
        inside = np.zeros(len(self.edges) + 1, dtype=bool)
        inside[1 + order[: self.shares[order].cumsum().searchsorted(level) + 1]] = True
        return self.edges[np.diff(inside).nonzero()[0]].reshape(-1, 2)
