"""HistFactory's plain factors, with their values and derivatives, over a batch.

Letters in shapes: R rows of the batch, B bins, S samples, P the modifier's own parameters, and
K = segments × S. A segment is a run of bins in which each sample has one overall factor.
A *weight* is the derivative of the caller's objective by the modifier's value, or by its
logarithm for a factor.
"""

from collections.abc import Callable

import numpy as np

from hepfit.arrays import Floats, Ints, padded, ragged

# Factors are differentiated through their logarithms, so this stands in for a factor of 0.
ALMOST_ZERO = 1e-60
# A rate or a slope below this is what remains of such a factor.
NEGLIGIBLE = 1e-40


def nonzero(theta: Floats) -> Floats:
    """Return factors that can be divided by."""
    factors: Floats = theta + ALMOST_ZERO
    return factors


class Tabulated:
    """A function of a list of α that keeps its last result, since the list seldom changes."""

    def __init__(self, function: Callable[[Floats], Floats]) -> None:
        self.function = function
        self.last: tuple[Floats, Floats] | None = None

    def __call__(self, alphas: Floats) -> Floats:
        last = self.last
        if last is None or not np.array_equal(last[0], alphas):
            last = self.last = alphas.copy(), self.function(alphas)
        return last[1]


class LinearFactors:
    """Parameters that multiply whole samples: normfactor, lumi, and a shared shapefactor."""

    def __init__(self, columns: slice, parameter: Ints, sample: Ints, samples: int) -> None:
        self.columns = columns
        self.table = ragged(sample, parameter, samples)
        self.pattern = np.zeros((samples, columns.stop - columns.start))  # (K, P)
        self.pattern[sample, parameter] = 1.0

    def value(self, theta: Floats) -> Floats:
        """Return the product of the factors on each sample, as (K, R)."""
        return product(padded(nonzero(theta), 1.0), self.table)


def product(factors: Floats, table: Ints) -> Floats:
    """Multiply the factors that each column of a ragged table picks."""
    result: Floats = factors.take(table[0], axis=0)
    for row in table[1:]:
        result *= factors.take(row, axis=0)
    return result


class BinFactors:
    """The layout of the *local* parameters, and the γ among them: factors in a single bin."""

    def __init__(
        self, columns: slice, parameter: Ints, cell: Ints, shape: tuple[int, int], bins: Ints
    ) -> None:
        self.columns, self.bins = columns, bins
        count = columns.stop - columns.start
        self.table = ragged(cell, parameter, shape[0] * shape[1])
        self.cells = ragged(parameter, cell, count)
        self.slots = ragged(self.bins, np.arange(count), shape[0])  # (G, B)
        # members[b, g, s] is 1 where the g-th parameter of bin b multiplies sample s.
        members = np.zeros((count + 1, shape[1]))
        members[parameter, cell % shape[1]] = 1.0
        self.members = members[self.slots.T]

    def value(self, gamma: Floats) -> Floats:
        """Return the product of the factors on each cell, as (B × S, R)."""
        return product(padded(nonzero(gamma), 1.0), self.table)

    def jacobian(self, gamma: Floats, cells: Floats) -> Floats:
        """Return the derivative of each parameter's own bin, as (P, R)."""
        return gathered_sum(cells.reshape(-1, cells.shape[-1]), self.cells) / nonzero(gamma)

    def by_bin(self, values: Floats) -> Floats:
        """Sum values (P, R) over the parameters of each bin."""
        return gathered_sum(values, self.slots)


def gathered_sum(values: Floats, table: Ints) -> Floats:
    """Sum the values that each column of a ragged table picks."""
    gathered = padded(values, 0.0).take(table, axis=0)
    result: Floats = gathered[0] if len(table) == 1 else gathered.sum(axis=0)
    return result
