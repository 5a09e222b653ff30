"""The derivatives J of the bins' rates, and all the algebra that needs to know how J is stored."""

from dataclasses import dataclass

import numpy as np

from hepfit.arrays import Bools, Floats, diagonal
from hepfit.model.modifiers import NEGLIGIBLE, BinFactors

# Add this to a curvature that may be 0. It keeps a parameter with no effect, such as a factor on a
# signal at μ = 0, in place.
LEAST_CURVATURE = 1e-30
# This share of a parameter's own curvature is added, so that degenerate models can be solved.
RIDGE = 1e-10
# The same for a bin's variance, where two bins may respond alike: some tens of rounding errors.
BIN_RIDGE = 1e-14
# An infinite curvature would put NaN into a matrix. This one holds its parameter just as well.
HUGE_CURVATURE = 1e250
# Directions whose singular value is below this differ by no more than a fit's precision.
RANK_TOLERANCE = 1e-7


@dataclass(frozen=True)
class Jacobian:
    """J = ∂ν/∂θ in each row of a batch. Use its methods: the fields are this module's own.

    A `weight` has one entry for each bin, as (B, R), and W is the diagonal matrix of those.
    """

    shared: Floats  # (R, B, shared parameters)
    local: Floats  # (local parameters, R): each is the derivative of its own bin
    layout: BinFactors
    linear: int  # this many parameters, from the first, are plain factors

    def pull_back(self, weight: Floats) -> Floats:
        """Return Jᵀ weight, as (parameters, R)."""
        shared = (weight.T[:, None] @ self.shared)[:, 0].T
        return np.concatenate([shared, self.local * weight.take(self.layout.bins, axis=0)])

    def push_forward(self, step: Floats) -> Floats:
        """Return J step, the change of the rates to first order, as (B, R)."""
        count = self.shared.shape[-1]
        moved = self.layout.by_bin(self.local * step[count:])
        moved += (self.shared @ step[:count].T[..., None])[..., 0].T
        return moved

    def information_diagonal(self, weight: Floats) -> Floats:
        """Return the diagonal of JᵀWJ, as (parameters, R). With W = 1/ν it is Fisher's."""
        shared = np.einsum("rbp,rbp,br->pr", self.shared, self.shared, weight)
        return np.concatenate([shared, self.local**2 * weight[self.layout.bins]])

    def rank(self, chosen: Bools, weight: Floats) -> int:
        """Return the rank of JᵀWJ over the `chosen` parameters, in a batch of one row."""
        count = self.shared.shape[-1]
        # A local parameter takes its bin up.
        taken = np.unique(self.layout.bins[chosen[count:] & (abs(self.local[:, 0]) > NEGLIGIBLE)])
        slopes = self.shared[0][:, chosen[:count]] * np.sqrt(weight)
        slopes[taken] = 0.0
        lengths = np.linalg.norm(slopes, axis=0)
        acting = lengths > NEGLIGIBLE
        if not acting.any():
            return len(taken)
        directions = slopes[:, acting] / lengths[acting]
        return len(taken) + int(np.linalg.matrix_rank(directions, RANK_TOLERANCE))

    def solve_normal(self, weight: Floats, curvature: Floats, vector: Floats) -> Floats:
        """Solve the normal equations (diag(curvature) + JᵀWJ) d = vector in every row.

        The curvatures must be positive, and one of ∞ holds its parameter. A singular row is NaN.

        The local parameters are folded into their bins' variances. What remains is solved in the
        smaller of two spaces: that of the shared parameters, or that of the bins.
        """
        layout, (_, bins, count) = self.layout, self.shared.shape
        local_weight = weight.take(layout.bins, axis=0)
        local_variance = 1 / (curvature[count:] + RIDGE * self.local * self.local * local_weight)
        covariance = self.local * local_variance  # of a local parameter with its bin's rate
        offset = layout.by_bin(covariance * vector[count:])
        variance = 1 / (weight + LEAST_CURVATURE**2) + layout.by_bin(covariance * self.local)
        solve = self._solve_for_parameters if count <= bins else self._solve_for_bins
        columns = (array.T[..., None] for array in (variance, offset, vector[:count]))
        step, force = solve(curvature[:count].T, *columns)
        local_force = force[..., 0].T.take(layout.bins, axis=0)
        local_step = local_variance * vector[count:] - covariance * local_force
        return np.concatenate([step[..., 0].T, local_step])

    # With C = diag(curvature) and V = diag(variance), both of these solve C d + Jᵀ f = vector and
    # V f = J d + offset, for the shared parameters' step d and the force f in each bin. They scale
    # J by a square root because NumPy halves the work of a product with an array's own transpose.

    def _solve_for_parameters(
        self, curvature: Floats, variance: Floats, offset: Floats, vector: Floats
    ) -> tuple[Floats, Floats]:
        scaled = self.shared * variance**-0.5
        matrix = scaled.transpose(0, 2, 1) @ scaled
        own = diagonal(matrix)
        own += RIDGE * own + np.minimum(curvature, HUGE_CURVATURE)
        step = _solve(matrix, vector - self.shared.transpose(0, 2, 1) @ (offset / variance))
        return step, (self.shared @ step + offset) / variance

    def _solve_for_bins(
        self, curvature: Floats, variance: Floats, offset: Floats, vector: Floats
    ) -> tuple[Floats, Floats]:
        """Use Woodbury's identity."""
        curvature, linear = curvature.copy(), self.shared[..., : self.linear]
        curvature[:, : self.linear] += RIDGE * (linear * linear / variance).sum(axis=1)
        scaled = self.shared * np.sqrt(1 / curvature)[:, None]
        matrix = scaled @ scaled.transpose(0, 2, 1)
        own = diagonal(matrix)
        own += BIN_RIDGE * own + variance[..., 0]
        force = _solve(matrix, self.shared @ (vector / curvature[..., None]) + offset)
        return (vector - self.shared.transpose(0, 2, 1) @ force) / curvature[..., None], force


def _solve(matrices: Floats, vectors: Floats) -> Floats:
    if matrices.shape[-1] == 1:
        return vectors / matrices
    try:
        return np.linalg.solve(matrices, vectors).astype(float, copy=False)
    except np.linalg.LinAlgError:  # one singular row must not fail the others
        if len(matrices) == 1:
            return np.full_like(vectors, np.nan)
        pairs = zip(matrices, vectors, strict=True)
        return np.concatenate([_solve(matrix[None], vector[None]) for matrix, vector in pairs])
