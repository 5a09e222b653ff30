"""Combine's lnN and lnU: factors on whole samples whose logarithms are shifts."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.model.modifiers import Tabulated
from hepfit.model.segments import Segments
from hepfit.model.shifts import Shifts

# The two sides of an asymmetric factor join within this distance of 0.
WIDTH = 0.5


@dataclass(frozen=True)
class LogFactors:
    columns: Ints
    logs: Shifts  # with a cell for each sample of each segment, and one layer

    def at(self, theta: Floats) -> "LogFactorsAt":
        return LogFactorsAt(self, theta)

    def each(self, alpha: Floats) -> Floats:
        """Return the logarithm of each parameter's own factors, as (P, R, K)."""
        odd, even = self.logs.flat.transpose(0, 2, 1)[:, :, None]
        result: Floats = odd * alpha[..., None] + even * self.logs.basis(alpha)[0][0, ..., None]
        return result

    @cached_property
    def products(self) -> Floats:
        """What the squares of the slopes are made of, as (3, P, K)."""
        odd, even = self.logs.flat
        return np.array([(odd * odd).T, (odd * even).T, (even * even).T])

    @cached_property
    def factors_at(self) -> Tabulated:
        """Each parameter's own factors at a list of α, as (P, points, K)."""
        return Tabulated(self._factors_at)

    def _factors_at(self, alphas: Floats) -> Floats:
        return np.exp(self.each(alphas[None]))


class LogFactorsAt:
    def __init__(self, modifier: LogFactors, theta: Floats) -> None:
        self.modifier, self.logs = modifier, modifier.logs.at(theta)
        self.columns = modifier.columns
        self.value: Floats = np.exp(self.logs.value.reshape(-1, theta.shape[1]))

    @property
    def log_slopes(self) -> Floats:
        return self.logs.slopes().reshape(1, -1, len(self.columns))

    def jacobian(self, cells: Floats, segments: Segments) -> Floats:
        odd, even = (segments.combine(cells, part) for part in self.modifier.logs.flat)
        even *= self.logs.h_slope[0].T
        odd += even
        return odd

    def pull_back(self, weight: Floats) -> Floats:
        return self.logs.pull_back(weight)

    def curvature(self, weight: Floats) -> Floats:
        odd, mixed, even = self.modifier.products @ weight
        h_slope = self.logs.h_slope[0]
        result: Floats = odd + h_slope * (2 * mixed + h_slope * even)
        return result + self.logs.curvature(weight)

    def hessian(self, weight: Floats) -> Floats:
        slopes = self.log_slopes[0]
        squares: Floats = slopes.T @ (weight * slopes)
        return squares + self.logs.hessian(weight)

    def finite_changes(self, weight: Floats, alphas: Floats) -> Floats:
        shares = weight.T * np.exp(-self.modifier.each(self.logs.alpha))
        factors = self.modifier.factors_at(alphas)
        result: Floats = factors @ shares.transpose(0, 2, 1) - weight.sum(axis=0)
        return result
