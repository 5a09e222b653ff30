"""The derivatives of the rates, and the linear algebra that needs to know how they are stored."""

from dataclasses import dataclass
from typing import Generic, Protocol, TypeVar

import numpy as np

from hepfit.arrays import NEGLIGIBLE, Bools, Floats, Ints, diagonal
from hepfit.model.factors import LocalBins
from hepfit.model.kernel import LEAST_CURVATURE, RIDGE
from hepfit.model.symmetric import solve_each

# What RIDGE is to a curvature, this is to a bin's variance, where two bins may respond alike: some
# tens of rounding errors.
BIN_RIDGE = 1e-14
# An infinite curvature would put NaN into a matrix. This one holds its parameter just as well.
HUGE_CURVATURE = 1e250
# Directions whose singular value is below this differ by no more than a fit's precision.
RANK_TOLERANCE = 1e-7


class Slopes(Protocol):
    """The part J of a Jacobian that belongs to the P shared parameters."""

    @property
    def count(self) -> int: ...

    def times(self, step: Floats) -> Floats:
        """Return J step, as (B, R)."""

    def transposed_times(self, weight: Floats) -> Floats:
        """Return Jᵀ weight, as (P, R)."""

    def squares(self, weight: Floats) -> Floats:
        """Return the diagonal of JᵀWJ, as (P, R)."""

    def columns(self, chosen: Bools) -> Floats:
        """Return some columns, as (R, B, chosen)."""

    def with_rows(self, columns: Ints, slopes: Floats) -> "Slopes":
        """Return J with n more rows, which are `slopes` (R, n, columns) and otherwise 0."""

    def solve(
        self, curvature: Floats, variance: Floats, offset: Floats, vector: Floats
    ) -> tuple[Floats, Floats]:
        """Return the step d (P, R) and the force f in each bin (B, R) that solve two equations.

        With C = diag(curvature) and V = diag(variance): C d + Jᵀ f = vector and V f = J d + offset.
        """


Shared = TypeVar("Shared", bound=Slopes, covariant=True)


@dataclass(frozen=True)
class SplitJacobian(Generic[Shared]):
    """A `Jacobian` in two parts, for the shared parameters and for the local ones."""

    shared: Shared
    local: Floats  # (local parameters, R): each is the derivative of its own bin
    layout: LocalBins

    def pull_back(self, weight: Floats) -> Floats:
        local = self.local * weight.take(self.layout.bins, axis=0)
        return np.concatenate([self.shared.transposed_times(weight), local])

    def push_forward(self, step: Floats) -> Floats:
        count = self.shared.count
        moved = self.layout.by_bin(self.local * step[count:])
        moved += self.shared.times(step[:count])
        return moved

    def information_diagonal(self, weight: Floats) -> Floats:
        local = self.local**2 * weight[self.layout.bins]
        return np.concatenate([self.shared.squares(weight), local])

    def rank(self, chosen: Bools, weight: Floats) -> int:
        count = self.shared.count
        # A local parameter takes its bin up.
        taken = np.unique(self.layout.bins[chosen[count:] & (abs(self.local[:, 0]) > NEGLIGIBLE)])
        slopes = self.shared.columns(chosen[:count])[0] * np.sqrt(weight)
        slopes[taken] = 0.0
        lengths = np.linalg.norm(slopes, axis=0)
        acting = lengths > NEGLIGIBLE
        if not acting.any():
            return len(taken)
        directions = slopes[:, acting] / lengths[acting]
        return len(taken) + int(np.linalg.matrix_rank(directions, RANK_TOLERANCE))

    def with_rows(self, columns: Ints, slopes: Floats) -> "SplitJacobian[Slopes]":
        layout = LocalBins(self.layout.bins, self.layout.slots.shape[1] + slopes.shape[1])
        return SplitJacobian(self.shared.with_rows(columns, slopes), self.local, layout)

    def solve_normal(self, weight: Floats, curvature: Floats, vector: Floats) -> Floats:
        """Fold the local parameters into their bins' variances, and solve for the shared ones."""
        layout, count = self.layout, self.shared.count
        local_weight = weight.take(layout.bins, axis=0)
        local_variance = 1 / (curvature[count:] + RIDGE * self.local * self.local * local_weight)
        covariance = self.local * local_variance  # of a local parameter with its bin's rate
        offset = layout.by_bin(covariance * vector[count:])
        variance = 1 / (weight + LEAST_CURVATURE**2) + layout.by_bin(covariance * self.local)
        step, force = self.shared.solve(curvature[:count], variance, offset, vector[:count])
        local_step = local_variance * vector[count:] - covariance * force.take(layout.bins, axis=0)
        return np.concatenate([step, local_step])


@dataclass(frozen=True)
class DenseSlopes:
    """`Slopes` as one array."""

    array: Floats  # (R, B, P)
    scales: int  # this many parameters, from the first, may have no constraint

    @property
    def count(self) -> int:
        return int(self.array.shape[-1])

    def times(self, step: Floats) -> Floats:
        return (self.array @ step.T[..., None])[..., 0].T

    def transposed_times(self, weight: Floats) -> Floats:
        return (weight.T[:, None] @ self.array)[:, 0].T

    def squares(self, weight: Floats) -> Floats:
        squares: Floats = np.einsum("rbp,rbp,br->pr", self.array, self.array, weight)
        return squares

    def columns(self, chosen: Bools) -> Floats:
        return self.array[..., chosen]

    def with_rows(self, columns: Ints, slopes: Floats) -> "DenseSlopes":
        rows = np.zeros((*slopes.shape[:2], self.count))
        rows[..., columns] = slopes
        return DenseSlopes(np.concatenate([self.array, rows], axis=1), self.scales)

    def solve(
        self, curvature: Floats, variance: Floats, offset: Floats, vector: Floats
    ) -> tuple[Floats, Floats]:
        """Solve in the smaller of two spaces: that of the parameters, or that of the bins."""
        _, bins, count = self.array.shape
        solve = self._solve_for_parameters if count <= bins else self._solve_for_bins
        columns = (array.T[..., None] for array in (variance, offset, vector))
        step, force = solve(curvature.T, *columns)
        return step[..., 0].T, force[..., 0].T

    # Both scale J by a square root, as NumPy halves the work of a product with its own transpose.

    def _solve_for_parameters(
        self, curvature: Floats, variance: Floats, offset: Floats, vector: Floats
    ) -> tuple[Floats, Floats]:
        scaled = self.array * variance**-0.5
        matrix = scaled.transpose(0, 2, 1) @ scaled
        own = diagonal(matrix)
        own += RIDGE * own + np.minimum(curvature, HUGE_CURVATURE)
        step = solve_each(matrix, vector - self.array.transpose(0, 2, 1) @ (offset / variance))
        return step, (self.array @ step + offset) / variance

    def _solve_for_bins(
        self, curvature: Floats, variance: Floats, offset: Floats, vector: Floats
    ) -> tuple[Floats, Floats]:
        """Use Woodbury's identity."""
        curvature, free = curvature.copy(), self.array[..., : self.scales]
        curvature[:, : self.scales] += RIDGE * (free * free / variance).sum(axis=1)
        scaled = self.array * np.sqrt(1 / curvature)[:, None]
        matrix = scaled @ scaled.transpose(0, 2, 1)
        own = diagonal(matrix)
        own += BIN_RIDGE * own + variance[..., 0]
        force = solve_each(matrix, self.array @ (vector / curvature[..., None]) + offset)
        return (vector - self.array.transpose(0, 2, 1) @ force) / curvature[..., None], force
