"""normsys with pyhf's code4: hi^α above 1, lo^−α below −1, and a polynomial between.

The polynomial of degree six is 1 at 0, and joins both exponentials with two derivatives.
So the logarithmic derivatives at the clipped α hold beyond ±1 too.
"""

from functools import cached_property, partial

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.model.floors import ROUNDING, floor
from hepfit.model.modifiers import ALMOST_ZERO, Tabulated
from hepfit.model.segments import Segments

# A factor of 0 means the limit towards 0; below this the polynomial no longer changes.
SMALLEST = 1e-13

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


def code4(hi_lo: Floats) -> tuple[Floats, Floats]:
    """Return the coefficients of the polynomials (7, n), and the logarithms of hi and lo (2, n)."""
    hi, lo = hi_lo = np.maximum(hi_lo, SMALLEST)
    log_hi, log_lo = logs = np.log(hi_lo)
    ends = _powers(np.array([1.0, -1.0]))
    joints = np.vstack([ends, ends @ _DIFFERENTIATE, ends @ _TWICE])
    targets = [hi - 1, lo - 1, hi * log_hi, -lo * log_lo, hi * log_hi**2, lo * log_lo**2]
    return np.vstack([np.ones_like(hi), np.linalg.inv(joints[:, 1:]) @ targets]), logs


def code4_factors(coefficients: Floats, logs: Floats, alphas: Floats) -> Floats:
    """Return the factors at each of `alphas`, which take the place of the axis of 7."""
    factors: Floats = _powers(alphas.clip(-1, 1)) @ coefficients
    for index, alpha in enumerate(alphas):
        if abs(alpha) > 1:
            factors[..., index, :] = np.exp(abs(alpha) * logs[int(alpha < 0)])
    return factors


class NormSysFactors:
    """A table of every parameter's factor on every sample, for matrix products."""

    def __init__(
        self,
        columns: slice,
        parameter: Ints,
        sample: Ints,
        hi_lo: Floats,
        K: int,
        spread: Floats,
        floored: Ints,
    ) -> None:
        self.columns = columns
        self.floored = floored  # the samples whose product of factors stops at 0
        # ROOT's log-normal constraint of spread δ puts ((1 + δ)^θ − 1)/δ for α.
        self.warped = spread.nonzero()[0]
        self.spread = spread[self.warped, None]
        shape = (columns.stop - columns.start, K)
        coefficients, logs = code4(hi_lo)
        self.coefficients = np.zeros((shape[0], 7, shape[1]))
        self.coefficients[:, 0] = 1.0
        self.coefficients[parameter, :, sample] = coefficients.T
        self.logs = np.zeros((2, *shape))
        self.logs[:, parameter, sample] = logs
        self.numbers = self.logs.size  # in the working arrays of one row

    def at(self, theta: Floats) -> "NormSysAt":
        return NormSysAt(self, theta[self.columns])

    @cached_property
    def factors_at(self) -> Tabulated:
        return Tabulated(partial(code4_factors, self.coefficients, self.logs))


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
        if len(floored := modifier.floored):
            product = value[:, floored]
            height, slope, curvature = floor(product, np.array(ROUNDING))
            value[:, floored] = height = height + ALMOST_ZERO
            # The floor g(f) multiplies f′/f by the first, and adds the second × (f′/f)² to f″/f.
            self.floor_slope = slope * product / height
            self.floor_curvature = curvature * product**2 / height
        self.value: Floats = value.T  # (K, R)

    @cached_property
    def _unfloored_slopes(self) -> Floats:
        slopes: Floats = _differentiated(self.powers) @ self.modifier.coefficients
        slopes /= self.each
        if len(warped := self.modifier.warped):
            slopes[warped] *= self.stretch[..., None]
        return slopes

    @cached_property
    def log_slopes(self) -> Floats:
        """The derivatives of the logarithms, as (R, K, P)."""
        slopes = self._unfloored_slopes
        if len(floored := self.modifier.floored):
            slopes = slopes.copy()
            slopes[..., floored] *= self.floor_slope
        return slopes.transpose(1, 2, 0)

    def jacobian(self, cells: Floats, segments: Segments, out: Floats) -> None:
        """Write the derivatives of the bins' rates into `out`, (B, R, P)."""
        segments.contract(cells, self.log_slopes, out)

    def pull_back(self, weight: Floats) -> Floats:
        """Return Σ weight × f′/f for each parameter, as (P, R)."""
        result: Floats = np.einsum(
            "pri,pri->pr", self._moments(weight), _differentiated(self.powers)
        )
        if len(warped := self.modifier.warped):
            result[warped] *= self.stretch
        return result

    def _moments(self, weight: Floats) -> Floats:
        """Return Σ weight × each coefficient of f, over f, as (P, R, 7)."""
        shares = weight.T.copy()
        if len(floored := self.modifier.floored):
            shares[:, floored] *= self.floor_slope
        moments: Floats = (shares / self.each) @ self.modifier.coefficients.transpose(0, 2, 1)
        return moments

    def curvature(self, weight: Floats) -> Floats:
        """Estimate Σ weight × f″/f for each parameter, as (P, R), taking f as 1 in the divisor."""
        coefficients = self.modifier.coefficients
        moments = coefficients.reshape(-1, len(weight)) @ weight
        return self._second(moments.reshape(len(coefficients), 7, -1).transpose(0, 2, 1), weight)

    def hessian_diagonal(self, weight: Floats) -> Floats:
        """Return the exact value of what `curvature` estimates."""
        in_corner = 0.0
        if len(floored := self.modifier.floored):
            squares = self._unfloored_slopes[..., floored] ** 2
            in_corner = (squares * weight[floored].T * self.floor_curvature).sum(axis=-1)
        return self._second(self._moments(weight), weight) + in_corner

    def _second(self, moments: Floats, weight: Floats) -> Floats:
        second = _differentiated(self.powers, _TWICE)
        result: Floats = np.einsum("pri,pri->pr", moments, second)
        if len(warped := self.modifier.warped):
            slope = np.einsum("kr,rkp->pr", weight, self.log_slopes[..., warped])
            result[warped] = result[warped] * self.stretch**2 + self.rate * slope
        return result

    def finite_changes(self, weight: Floats, alphas: Floats) -> Floats:
        """Return Σ weight × (f(t)/f − 1) for each parameter and t in `alphas`: (P, points, R)."""
        shares = weight.T.copy() / self.each
        parameter, row = self.beyond.nonzero()
        beyond = self.beyond[parameter, row]
        logs = self.modifier.logs[(beyond < 0).astype(int), parameter]
        shares[parameter, row] *= np.exp(-abs(beyond)[:, None] * logs)
        factors = self.modifier.factors_at(alphas)
        result: Floats = factors @ shares.transpose(0, 2, 1) - weight.sum(axis=0)
        return result


def _differentiated(powers: Floats, operator: Floats = _DIFFERENTIATE) -> Floats:
    slopes: Floats = powers.reshape(-1, 7) @ operator
    return slopes.reshape(powers.shape)
