"""A probability density of one variable, on a fine grid."""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtr

from hepfit.arrays import Floats

# Heights that differ by less than this share differ only by the noise of the integration.
HEIGHT_NOISE = 1e-4
# Keeps a 0 out of a logarithm or a divisor.
TINY = 1e-300


@dataclass(frozen=True)
class Density:
    """Cells between `edges`, each with its share of the probability."""

    edges: Floats
    shares: Floats
    log_total: float  # what was divided out to make the shares sum to 1

    @classmethod
    def of(cls, edges: Floats, log_weights: Floats) -> Self:
        """Normalise the weights of the cells."""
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
        return np.asarray(np.interp(np.asarray(level, float), self.below, self.edges))

    def tail(self, x: Floats) -> Floats:
        """Return the probability above each x."""
        return np.interp(x, self.edges, self.above)

    def up_to(self, end: float) -> "Density":
        """Return the density of a range that ends earlier."""
        count = max(int(self.edges.searchsorted(end)), 1)
        shares = self.shares[:count]
        total = shares.sum() + TINY
        return Density(self.edges[: count + 1], shares / total, self.log_total + np.log(total))

    @property
    def mean(self) -> float:
        return float(self.shares @ self.centres)

    @property
    def deviation(self) -> float:
        return float(np.sqrt(self.shares @ (self.centres - self.mean) ** 2))

    @property
    def half_width(self) -> float:
        """Half of the central 68% interval: a standard deviation that no long tail inflates."""
        low, high = self.quantile(ndtr([-1, 1]))
        return float(high - low) / 2

    @property
    def mode(self) -> float:
        if self.heights[0] >= self.heights.max() * (1 - HEIGHT_NOISE):
            return float(self.edges[0])
        top = self.heights.argmax()
        return float(self.edges[-1] if top == len(self.shares) - 1 else self.centres[top])

    def highest(self, level: float) -> Floats:
        """Return the pieces (n, 2) of the shortest set that holds `level` of the probability."""
        order = (-self.heights).argsort(kind="stable")
        count = self.shares[order].cumsum().searchsorted(level) + 1
        inside = np.zeros(len(self.shares), dtype=bool)
        inside[order[:count]] = True
        changes = np.diff(inside, prepend=False, append=False)
        return self.edges[changes].reshape(-1, 2)
