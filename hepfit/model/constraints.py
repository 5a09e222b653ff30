"""The Poisson term of a count, and each kind of constraint, as half a deviance."""

from __future__ import annotations  # naming np.random would import it

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepfit.arrays import Floats, Ints, column_dot
from hepfit.model.modifiers import NEGLIGIBLE

# A rate is raised to this before a division, so that 0/0 in an empty bin is 0.
SMALLEST_RATE = 1e-130


def poisson_deviance(counts: Floats, rates: Floats) -> Floats:
    """Return Σ ν − n − n ln(ν/n) for each row, or ∞ where a rate is outside the domain.

    It is summed as n (r − 1 − ln r) with r = ν/n, which loses no precision at large n.
    """
    filled = counts > 0
    scale = counts + ~filled
    ratio = rates / scale
    terms = np.log(np.maximum(ratio, SMALLEST_RATE))
    terms *= filled
    ratio -= filled
    ratio -= terms
    total = column_dot(scale, ratio)
    total[~(rates.min(axis=0, initial=0.0) > -NEGLIGIBLE)] = np.inf
    return total


def poisson_constant(counts: Floats) -> float:
    """Return −ln Poisson(n | n), summed: what the deviance leaves out."""
    return sum(
        # Stirling's series avoids the cancellation at large n.
        math.lgamma(n + 1) + n - n * math.log(n)
        if n < 1e4
        else math.log(2 * math.pi * n) / 2 + 1 / (12 * n)
        for n in counts.tolist()
        if n > 0
    )


def poisson_counts(rates: Floats, generator: np.random.Generator) -> Floats:
    """Draw counts. NumPy's sampler ends near 1e19, and long before that a Gaussian is as good."""
    huge = rates > 1e15
    counts = generator.poisson(np.where(huge, 0.0, rates)).astype(float)
    counts[huge] = generator.normal(rates[huge], np.sqrt(rates[huge]))
    return counts


@dataclass(frozen=True)
class Gaussian:
    """Auxiliary data a ~ Normal(θ, σ)."""

    columns: slice | Ints
    sigma: Floats  # (P, 1)

    @cached_property
    def precision(self) -> Floats:
        return self.sigma**-2

    def terms(self, theta: Floats, auxiliary: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the summed term of each row, and its first and second derivatives."""
        distance = theta - auxiliary
        slope = distance * self.precision
        return column_dot(distance, slope) / 2, slope, self.precision

    def constant(self, auxiliary: Floats) -> float:
        return float(np.log(self.sigma * math.sqrt(2 * math.pi)).sum())

    def expected(self, theta: Floats) -> Floats:
        return theta

    def draw_auxiliary(self, theta: Floats, generator: np.random.Generator) -> Floats:
        return theta + self.sigma * generator.standard_normal(theta.shape)

    def draw_parameters(self, auxiliary: Floats, generator: np.random.Generator) -> Floats:
        """Draw from the constraint, read as a density of the parameter."""
        return self.draw_auxiliary(auxiliary, generator)


@dataclass(frozen=True)
class Poisson:
    """Auxiliary data a ~ Poisson(τθ)."""

    columns: slice | Ints
    tau: Floats  # (P, 1)

    def terms(self, theta: Floats, auxiliary: Floats) -> tuple[Floats, Floats, Floats]:
        """Return the summed term of each row, and its first and second derivatives."""
        positive = np.maximum(theta, SMALLEST_RATE)
        ratio = auxiliary / positive
        return poisson_deviance(auxiliary, self.tau * theta), self.tau - ratio, ratio / positive

    def constant(self, auxiliary: Floats) -> float:
        return poisson_constant(auxiliary)

    def expected(self, theta: Floats) -> Floats:
        return self.tau * theta

    def draw_auxiliary(self, theta: Floats, generator: np.random.Generator) -> Floats:
        return poisson_counts(self.expected(theta), generator)

    def draw_parameters(self, auxiliary: Floats, generator: np.random.Generator) -> Floats:
        """Draw from the constraint, read as a density of the parameter."""
        return generator.standard_gamma(auxiliary + 1) / self.tau


@dataclass(frozen=True)
class Gamma(Poisson):
    """ROOT's gamma constraint on an α: auxiliary data a ~ Poisson(τβ), with β = 1 + α/√τ."""

    def _beta(self, alpha: Floats) -> Floats:
        return np.maximum(1 + alpha / np.sqrt(self.tau), 0.0)

    def terms(self, theta: Floats, auxiliary: Floats) -> tuple[Floats, Floats, Floats]:
        value, slope, curvature = super().terms(self._beta(theta), auxiliary)
        return value, slope / np.sqrt(self.tau), curvature / self.tau

    def expected(self, theta: Floats) -> Floats:
        return super().expected(self._beta(theta))

    def draw_parameters(self, auxiliary: Floats, generator: np.random.Generator) -> Floats:
        return (super().draw_parameters(auxiliary, generator) - 1) * np.sqrt(self.tau)


@dataclass(frozen=True)
class SplitGaussian(Gaussian):
    """A Gaussian of width `sigma` where θ is above the auxiliary datum, and `below` elsewhere."""

    below: Floats

    def terms(self, theta: Floats, auxiliary: Floats) -> tuple[Floats, Floats, Floats]:
        widths = np.where(theta > auxiliary, self.sigma, self.below)
        return Gaussian(self.columns, widths).terms(theta, auxiliary)

    def constant(self, auxiliary: Floats) -> float:
        return Gaussian(self.columns, (self.sigma + self.below) / 2).constant(auxiliary)

    def draw_auxiliary(self, theta: Floats, generator: np.random.Generator) -> Floats:
        return theta - self.draw_parameters(np.zeros(theta.shape), generator)

    def draw_parameters(self, auxiliary: Floats, generator: np.random.Generator) -> Floats:
        above = generator.random(auxiliary.shape) * (self.sigma + self.below) < self.sigma
        distance = abs(generator.standard_normal(auxiliary.shape))
        return auxiliary + np.where(above, self.sigma, -self.below) * distance


Constraint = Gaussian | Poisson
