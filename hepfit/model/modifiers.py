"""What a modifier gives the kernel: its values and derivatives, over a batch.

A *cell* is one sample in one bin, and its rate is (nominal + shifts) × factors. A *segment* is a
run of bins in which each sample has one overall factor. Letters in shapes: R rows of the batch,
B bins, S samples, P the modifier's own parameters, and K = segments × S. For a factor that differs
from bin to bin, every bin is a segment.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection
from typing import Protocol, runtime_checkable

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.model.segments import Segments

# Factors are differentiated through their logarithms, so this stands in for a factor of 0.
ALMOST_ZERO = 1e-60


class ModifierAt(Protocol):
    """A modifier at a batch of points.

    A `weight` has the shape of its `value`. It is the derivative of some objective by a shift, or
    by the logarithm of a factor. So below, x stands for a shift, or for a factor over its value.
    """

    @property
    def columns(self) -> slice | Ints:
        """The positions of its parameters, which are all shared."""

    @property
    def value(self) -> Floats:
        """A factor as (K, R), which is never exactly 0, or a shift as (B, S, R)."""

    def pull_back(self, weight: Floats) -> Floats:
        """Return Σ weight × ∂x/∂θ for each parameter, as (P, R)."""

    def curvature(self, weight: Floats) -> Floats:
        """Return Σ weight × ∂²x/∂θ² for each parameter, as (P, R). An estimate will do."""

    def finite_changes(self, weight: Floats, alphas: Floats) -> Floats:
        """Estimate Σ weight × Δx as each parameter alone takes each value: (P, len(alphas), R)."""


class FactorAt(ModifierAt, Protocol):
    @property
    def log_slopes(self) -> Floats:
        """The derivatives of the logarithms, as (R, K, P). The kernel asks only if R = 1."""

    def jacobian(self, cells: Floats, segments: Segments) -> Floats:
        """Return the derivatives of the bins' rates (B, R, P), given the cells' rates."""

    def hessian(self, weight: Floats) -> Floats:
        """Return the exact Σ weight × ∂²x/∂θ∂θ′ in a batch of one row, as (P, P)."""


class ShiftAt(ModifierAt, Protocol):
    def slopes(self) -> Floats:
        """Return the derivatives in a batch of one row, as (B, S, P)."""

    def jacobian(self, factors: Floats) -> Floats:
        """Return the derivatives of the bins' rates (B, R, P), given the cells' factors."""

    def hessian(self, weight: Floats) -> Floats:
        """Return the exact Σ weight × ∂²x/∂θ∂θ′ in a batch of one row, as (P, P)."""


class Factor(Protocol):
    """A modifier that multiplies samples."""

    @property
    def columns(self) -> Ints: ...

    def at(self, theta: Floats) -> FactorAt:
        """Evaluate it, given all the parameters."""


@runtime_checkable
class Holdable(Factor, Protocol):
    """A factor whose derivatives are dear."""

    def holding(self, names: Collection[str]) -> Factor:
        """Return the same factor without its derivatives by these parameters."""


class Shift(Protocol):
    """A modifier that adds to the nominal yields."""

    def at(self, theta: Floats) -> ShiftAt:
        """Evaluate it, given all the parameters."""


class SmoothFactorAt(ABC):
    """The parts of a `FactorAt` that follow from its slopes and its curvature."""

    theta: Floats  # its own parameters, as (P, R)

    @property
    @abstractmethod
    def log_slopes(self) -> Floats: ...

    @abstractmethod
    def curvature(self, weight: Floats) -> Floats: ...

    def jacobian(self, cells: Floats, segments: Segments) -> Floats:
        return segments.contract(cells, self.log_slopes)

    def pull_back(self, weight: Floats) -> Floats:
        return (weight.T[:, None] @ self.log_slopes)[:, 0].T

    def finite_changes(self, weight: Floats, alphas: Floats) -> Floats:
        """Estimate them to second order."""
        move = alphas[:, None] - self.theta[:, None]
        slope = self.pull_back(weight)
        result: Floats = move * (slope[:, None] + move * self.curvature(weight)[:, None] / 2)
        return result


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
