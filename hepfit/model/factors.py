"""HistFactory's plain factors: those on whole samples, and the γ of single bins."""

from functools import cached_property

import numpy as np

from hepfit.arrays import Floats, Ints, padded, ragged
from hepfit.model.modifiers import nonzero
from hepfit.model.segments import Segments

# Up to this many numbers, one product with a pattern of every cell beats one for each segment.
MOST_PATTERN = 2**17


class LinearFactors:
    """Parameters that multiply whole samples: normfactor, lumi, and a shared shapefactor."""

    def __init__(
        self, columns: slice, parameter: Ints, sample: Ints, segments: Segments, width: int
    ) -> None:
        self.columns, self.segments = columns, segments
        self.table = ragged(sample, parameter, len(segments) * width)
        self.pattern = np.zeros((len(segments) * width, columns.stop - columns.start))  # (K, P)
        self.pattern[sample, parameter] = 1.0

    def value(self, theta: Floats) -> Floats:
        """Return the product of the factors on each sample, as (K, R)."""
        return product(padded(nonzero(theta), 1.0), self.table)

    def sums(self, cells: Floats) -> Floats:
        """Sum the cells of each bin that each parameter multiplies, as (B, R, P)."""
        if len(cells) * cells.shape[1] * self.pattern.shape[1] > MOST_PATTERN:
            return self.segments.combine(cells, self.pattern)
        sums: Floats = cells.transpose(0, 2, 1) @ self._cell_pattern
        return sums

    @cached_property
    def _cell_pattern(self) -> Floats:
        return self.segments.spread(self.pattern)


class LocalBins:
    """The bin to which each local parameter belongs."""

    def __init__(self, bins: Ints, count: int) -> None:
        self.bins = bins
        self.slots = ragged(bins, np.arange(len(bins)), count)  # (G, B): the parameters of each bin

    def by_bin(self, values: Floats) -> Floats:
        """Sum values (P, R) over the parameters of each bin."""
        return gathered_sum(values, self.slots)


class Gammas(LocalBins):
    """The local parameters, of which the γ multiply cells of their bin."""

    def __init__(self, parameter: Ints, cell: Ints, shape: tuple[int, int], bins: Ints) -> None:
        super().__init__(bins, shape[0])
        self.table = ragged(cell, parameter, shape[0] * shape[1])
        self.cells = ragged(parameter, cell, len(bins))
        # members[b, g, s] is 1 where the g-th parameter of bin b multiplies sample s.
        members = np.zeros((len(bins) + 1, shape[1]))
        members[parameter, cell % shape[1]] = 1.0
        self.members = members[self.slots.T]

    def value(self, gamma: Floats) -> Floats:
        """Return the product of the factors on each cell, as (B × S, R)."""
        return product(padded(nonzero(gamma), 1.0), self.table)

    def jacobian(self, gamma: Floats, cells: Floats) -> Floats:
        """Return the derivative of each parameter's own bin, as (P, R)."""
        return gathered_sum(cells.reshape(-1, cells.shape[-1]), self.cells) / nonzero(gamma)


def product(factors: Floats, table: Ints) -> Floats:
    """Multiply the factors that each column of a ragged table picks."""
    result: Floats = factors.take(table[0], axis=0)
    for row in table[1:]:
        result *= factors.take(row, axis=0)
    return result


def gathered_sum(values: Floats, table: Ints) -> Floats:
    """Sum the values that each column of a ragged table picks."""
    gathered = padded(values, 0.0).take(table, axis=0)
    result: Floats = gathered[0] if len(table) == 1 else gathered.sum(axis=0)
    return result
