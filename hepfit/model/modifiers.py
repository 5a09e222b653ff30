"""HistFactory's factors, with their values and derivatives, over a batch.

Letters in shapes: R rows of the batch, B bins, S samples, P the modifier's own parameters, and
K = segments × S. A segment is a run of bins in which each sample has one overall factor.
A *weight* is the derivative of the caller's objective by the modifier's value, or by its
logarithm for a factor.
"""

from functools import cached_property

import numpy as np

from hepfit.arrays import Floats, Ints, padded, ragged

# Factors are differentiated through their logarithms, so this stands in for a factor of 0.
ALMOST_ZERO = 1e-60
# A rate or a slope below this is what remains of such a factor.
NEGLIGIBLE = 1e-40

# The values of α at which `sweep` looks for a second minimum.
SWEEP = np.array([-4.5, -3, -2, -1.4, -1, -0.7, -0.4, -0.15, 0.15, 0.4, 0.7, 1, 1.4, 2, 3, 4.5])

_ORDERS = np.arange(7)
# Row i of (powers of x) @ _DIFFERENTIATE is the derivative of x^i.
_DIFFERENTIATE = np.diag(_ORDERS[1:].astype(float), 1)
_TWICE = _DIFFERENTIATE @ _DIFFERENTIATE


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
    result: Floats = factors.take(table[0], axis=0)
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
        self, columns: slice, parameter: Ints, sample: Ints, hi_lo: Floats, K: int, spread: Floats
    ) -> None:
        self.columns = columns
        # ROOT's log-normal constraint of spread δ puts ((1 + δ)^θ − 1)/δ for α.
        self.warped = spread.nonzero()[0]
        self.spread = spread[self.warped, None]
        shape = (columns.stop - columns.start, K)
        hi, lo = hi_lo = np.maximum(hi_lo, self.SMALLEST)
        log_hi, log_lo = np.log(hi_lo)
        ends = _powers(np.array([1.0, -1.0]))
        joints = np.vstack([ends, ends @ _DIFFERENTIATE, ends @ _TWICE])
        targets = [hi - 1, lo - 1, hi * log_hi, -lo * log_lo, hi * log_hi**2, lo * log_lo**2]
        self.coefficients = np.zeros((shape[0], 7, shape[1]))
        self.coefficients[:, 0] = 1.0
        self.coefficients[parameter, 1:, sample] = (np.linalg.inv(joints[:, 1:]) @ targets).T
        self.logs = np.zeros((2, *shape))
        self.logs[:, parameter, sample] = log_hi, log_lo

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
        self.modifier, self.columns = modifier, modifier.columns
        if len(modifier.warped):
            self.rate = np.log1p(modifier.spread)
            grown = np.expm1(self.rate * alpha[modifier.warped])
            alpha = alpha.copy()
            alpha[modifier.warped] = grown / modifier.spread
            self.stretch = self.rate * (grown + 1) / modifier.spread  # dα/dθ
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
        """The derivatives of the logarithms, as (R, K, P)."""
        slopes: Floats = _differentiated(self.powers) @ self.modifier.coefficients
        slopes /= self.each
        if len(warped := self.modifier.warped):
            slopes[warped] *= self.stretch[..., None]
        return slopes.transpose(1, 2, 0)

    def curvature(self, weight: Floats) -> Floats:
        """Estimate Σ weight × f″/f for each parameter, as (P, R), taking f as 1 in the divisor."""
        coefficients = self.modifier.coefficients
        moments = coefficients.reshape(-1, len(weight)) @ weight
        return self._second(moments.reshape(len(coefficients), 7, -1).transpose(0, 2, 1), weight)

    def hessian_diagonal(self, weight: Floats) -> Floats:
        """Return the exact value of what `curvature` estimates."""
        moments = (weight.T.copy() / self.each) @ self.modifier.coefficients.transpose(0, 2, 1)
        return self._second(moments, weight)

    def _second(self, moments: Floats, weight: Floats) -> Floats:
        second = _differentiated(self.powers, _TWICE)
        result: Floats = np.einsum("pri,pri->pr", moments, second)
        if len(warped := self.modifier.warped):
            slope = np.einsum("kr,rkp->pr", weight, self.log_slopes[..., warped])
            result[warped] = result[warped] * self.stretch**2 + self.rate * slope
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


def _differentiated(powers: Floats, operator: Floats = _DIFFERENTIATE) -> Floats:
    slopes: Floats = powers.reshape(-1, 7) @ operator
    return slopes.reshape(powers.shape)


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
