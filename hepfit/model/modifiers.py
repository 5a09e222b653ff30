"""Each kind of modifier, with its value and derivatives, over a batch.

Letters in shapes: R rows of the batch, B bins, S samples, P the modifier's own parameters, and
K = segments × S. A segment is a run of bins in which each sample has one overall factor.
A *weight* is the derivative of the caller's objective by the modifier's value, or by its
logarithm for a factor.
"""

from functools import cached_property
from itertools import groupby

import numpy as np

from hepfit.arrays import Floats, Ints, padded, ragged

# Factors are differentiated through their logarithms, so this stands in for a factor of 0.
ALMOST_ZERO = 1e-60

# The values of α at which `sweep` looks for a second minimum.
SWEEP = np.array([-4.5, -3, -2, -1.4, -1, -0.7, -0.4, -0.15, 0.15, 0.4, 0.7, 1, 1.4, 2, 3, 4.5])

_ORDERS = np.arange(7)
# Row i of (powers of x) @ _DIFFERENTIATE is the derivative of x^i.
_DIFFERENTIATE = np.diag(_ORDERS[1:].astype(float), 1)


def _powers(x: Floats) -> Floats:
    """Return 1, x … x⁶ along a new last axis."""
    powers = np.empty((7, *x.shape))
    powers[0], powers[1] = 1.0, x
    np.multiply(x, x, out=powers[2])
    np.multiply(powers[1:3], powers[2], out=powers[3:5])
    np.multiply(powers[3:5], powers[2], out=powers[5:])
    return np.ascontiguousarray(powers.reshape(7, -1).T).reshape(*x.shape, 7)


def nonzero(theta: Floats) -> Floats:
    """Return factors that can be divided by."""
    factors: Floats = theta + ALMOST_ZERO
    return factors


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
    result = factors.take(table[0], axis=0)
    for row in table[1:]:
        result *= factors.take(row, axis=0)
    return result


class NormSysFactors:
    """normsys with pyhf's code4: hi^α above 1, lo^−α below −1, and a polynomial between.

    The polynomial of degree six is 1 at 0, and joins both exponentials with two derivatives.
    So the logarithmic derivatives at the clipped α hold beyond ±1 too.
    """

    # A factor of 0 means the limit towards 0; below this the polynomial no longer changes.
    SMALLEST = 1e-13

    def __init__(
        self, columns: slice, parameter: Ints, sample: Ints, hi_lo: Floats, segments: Ints, S: int
    ) -> None:
        self.columns = columns
        shape = (columns.stop - columns.start, len(segments) * S)
        hi, lo = hi_lo = np.maximum(hi_lo, self.SMALLEST)
        log_hi, log_lo = np.log(hi_lo)
        ends = _powers(np.array([1.0, -1.0]))
        joints = np.vstack([ends, ends @ _DIFFERENTIATE, ends @ _DIFFERENTIATE @ _DIFFERENTIATE])
        targets = [hi - 1, lo - 1, hi * log_hi, -lo * log_lo, hi * log_hi**2, lo * log_lo**2]
        self.coefficients = np.zeros((shape[0], 7, shape[1]))
        self.coefficients[:, 0] = 1.0
        self.coefficients[parameter, 1:, sample] = (np.linalg.inv(joints[:, 1:]) @ targets).T
        self.logs = np.zeros((2, *shape))
        self.logs[:, parameter, sample] = log_hi, log_lo
        # Neighbouring segments of one length share a matrix product in `jacobian`.
        self.runs: list[tuple[slice, slice, int]] = []
        first = first_bin = 0
        for length, run in groupby(segments.tolist()):
            count = len(list(run))
            bins = slice(first_bin, first_bin + count * length)
            self.runs.append((slice(first, first + count), bins, length))
            first, first_bin = first + count, bins.stop

    @cached_property
    def swept(self) -> Floats:
        """The factors at each point of SWEEP, as (P, points, K)."""
        factors: Floats = _powers(SWEEP.clip(-1, 1)) @ self.coefficients
        for index, alpha in enumerate(SWEEP):
            if abs(alpha) > 1:
                factors[:, index] = np.exp(abs(alpha) * self.logs[int(alpha < 0)])
        return factors


class NormSysAt:
    """The normsys factors at a batch of α."""

    def __init__(self, modifier: NormSysFactors, alpha: Floats) -> None:
        self.modifier = modifier
        inside = alpha.clip(-1.0, 1.0)
        self.powers = _powers(inside)
        self.each = self.powers @ modifier.coefficients  # (P, R, K)
        self.beyond = alpha - inside
        value = self.each.prod(axis=0)
        if self.beyond.any():
            above = np.maximum(self.beyond, 0.0)
            value *= np.exp(above.T @ modifier.logs[0] + (above - self.beyond).T @ modifier.logs[1])
        self.value: Floats = value.T  # (K, R)

    @cached_property
    def log_slopes(self) -> Floats:
        """The derivatives of the logarithms, as (P, R, K)."""
        slopes: Floats = _differentiated(self.powers) @ self.modifier.coefficients
        slopes /= self.each
        return slopes

    def jacobian(self, cells: Floats, out: Floats) -> None:
        """Write the derivatives of the bins' rates (R, B, P), given the cells (B, S, R)."""
        _, samples, rows = cells.shape
        cells = np.ascontiguousarray(cells.transpose(2, 0, 1))
        slopes = self.log_slopes.reshape(len(self.each), rows, -1, samples).transpose(1, 2, 3, 0)
        for segments, bins, length in self.modifier.runs:
            np.matmul(
                cells[:, bins].reshape(rows, -1, length, samples),
                slopes[:, segments],
                out=out[:, bins].reshape(rows, -1, length, len(self.each)),
            )

    def curvature(self, weight: Floats) -> Floats:
        """Return Σ weight × f″/f for each parameter, as (P, R)."""
        moments = (weight.T.copy() / self.each) @ self.modifier.coefficients.transpose(0, 2, 1)
        second = _differentiated(_differentiated(self.powers))
        result: Floats = np.einsum("pri,pri->pr", moments, second)
        return result

    def sweep(self, weight: Floats) -> Floats:
        """Return Σ weight × (f(t)/f − 1) for each parameter and t in SWEEP, as (P, points, R)."""
        shares = weight.T.copy() / self.each
        parameter, row = self.beyond.nonzero()
        beyond = self.beyond[parameter, row]
        logs = self.modifier.logs[(beyond < 0).astype(int), parameter]
        shares[parameter, row] *= np.exp(-abs(beyond)[:, None] * logs)
        result: Floats = self.modifier.swept @ shares.transpose(0, 2, 1) - weight.sum(axis=0)
        return result


def _differentiated(powers: Floats) -> Floats:
    slopes: Floats = powers.reshape(-1, 7) @ _DIFFERENTIATE
    return slopes.reshape(powers.shape)


class HistoSysShifts:
    """histosys with pyhf's code4p: a cell moves by odd × α + even × h(α).

    h is |α| beyond ±1, and α²(15 − 10α² + 3α⁴)/8 between.
    """

    def __init__(
        self, columns: slice, parameter: Ints, cell: Ints, up_down: Floats, shape: tuple[int, int]
    ) -> None:
        self.columns = columns
        up, down = up_down
        self.parts = np.zeros((2, shape[0] * shape[1], columns.stop - columns.start))
        self.parts[:, cell, parameter] = (up - down) / 2, (up + down) / 2
        self.odd, self.even = self.parts.reshape(2, *shape, -1)  # each (B, S, P)


def _smooth_abs(alpha: Floats) -> tuple[Floats, Floats, Floats]:
    """Return h(α) and its two derivatives."""
    x = alpha.clip(-1.0, 1.0)
    square = x * x
    value = alpha * x * (1.875 + square * (0.375 * square - 1.25))
    slope = x * (3.75 + square * (2.25 * square - 5.0))
    bend = 3.75 + square * (11.25 * square - 15.0)
    return value, slope, bend


class HistoSysAt:
    """The histosys shifts at a batch of α."""

    def __init__(self, modifier: HistoSysShifts, alpha: Floats) -> None:
        self.modifier, self.alpha = modifier, alpha
        self.h, self.h_slope, self.h_bend = _smooth_abs(alpha)
        self.value: Floats = modifier.parts[0] @ alpha + modifier.parts[1] @ self.h  # (B × S, R)

    def add_jacobian(self, factors: Floats, out: Floats) -> None:
        """Add the derivatives of the bins' rates (B, R, P), given the cells' factors (B, S, R)."""
        factors = factors.transpose(0, 2, 1)
        slopes = factors @ self.modifier.even
        slopes *= self.h_slope.T.copy()
        slopes += factors @ self.modifier.odd
        out += slopes

    def slopes(self) -> Floats:
        """Return the derivatives of the shifts in a batch of one row, as (B, S, P)."""
        result: Floats = self.modifier.odd + self.modifier.even * self.h_slope[:, 0]
        return result

    def curvature(self, weight: Floats) -> Floats:
        """Return Σ weight × the shift's second derivative for each parameter, as (P, R)."""
        result: Floats = self.modifier.parts[1].T @ weight * self.h_bend
        return result

    def sweep(self, weight: Floats) -> Floats:
        """Return Σ weight × the shift's change for each t in SWEEP, as (P, points, R)."""
        odd, even = self.modifier.parts.transpose(0, 2, 1) @ weight
        moves = np.stack([SWEEP, _smooth_abs(SWEEP)[0], -np.ones_like(SWEEP)], axis=1)
        result: Floats = moves @ np.stack([odd, even, odd * self.alpha + even * self.h], axis=1)
        return result


class BinFactors:
    """The γ parameters, each a factor on some samples of one bin: the *local* parameters."""

    def __init__(self, columns: slice, parameter: Ints, cell: Ints, shape: tuple[int, int]) -> None:
        self.columns = columns
        count = columns.stop - columns.start
        self.table = ragged(cell, parameter, shape[0] * shape[1])
        self.cells = ragged(parameter, cell, count)
        self.bins = np.zeros(count, dtype=np.intp)
        self.bins[parameter] = cell // shape[1]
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
        return _gathered_sum(cells.reshape(-1, cells.shape[-1]), self.cells) / nonzero(gamma)

    def by_bin(self, values: Floats) -> Floats:
        """Sum values (P, R) over the parameters of each bin."""
        return _gathered_sum(values, self.slots)


def _gathered_sum(values: Floats, table: Ints) -> Floats:
    gathered = padded(values, 0.0).take(table, axis=0)
    result: Floats = gathered[0] if len(table) == 1 else gathered.sum(axis=0)
    return result
