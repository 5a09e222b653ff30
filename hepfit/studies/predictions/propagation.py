"""Carry the parameters' uncertainties over to the yields, without forming their whole covariance.

Given the shared parameters, the local ones of different bins are independent. So a yield is a sum
of independent terms: one for each whitened shared parameter, and one for its own bin.

A covariance sees only the half difference of the changes at +1σ and −1σ. Where both go the same
way their mean, the bend, is larger, and takes its place: max(|d₊ − d₋|, |d₊ + d₋|)/2 is the mean
size of the two changes.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from hepfit.arrays import Bools, Floats, diagonal
from hepfit.inference.best_fit import BestFit, prior_widths
from hepfit.model.arrow import Arrow
from hepfit.model.model import Model
from hepfit.model.modifiers import NEGLIGIBLE
from hepfit.studies.changes import Changes, finite_changes

# An undetermined parameter moves by this share of its size, only to show what depends on it.
PROBE = 1e-3
# A fitted bin is known no worse than its own count. Steps of a whole standard deviation that
# exceed this by more than a tenth have spoilt the cancellations between the parameters.
MOST_EXCESS = 1.1
# Keeps a matrix with a diagonal of about 1 invertible, and is too small to show in a result.
RIDGE = 1e-13


@dataclass(frozen=True)
class Spread:
    """The cells' yields, and their responses to independent variables of unit variance."""

    cells: Floats  # (B, S)
    shared: Floats  # (B, S, P)
    local: Floats  # (B, S, any): these variables differ from bin to bin
    loadings: Floats  # (P, P): the correlation of each shared variable with each parameter
    bends: Floats  # (B, S, P): of each shared parameter
    loose: Bools  # (B, S): the cell depends on an undetermined parameter
    conditioned: bool = False  # whether the covariance was made anew from the finite changes

    @classmethod
    def prefit(cls, model: Model) -> Self:
        """Vary each parameter within its constraint. Free factors stay put."""
        kernel, widths = model.unmasked.kernel, prior_widths(model)
        changes = finite_changes(model, model.nominal[:, 0], widths, model.bounds[..., 0])
        slots = kernel.local.slots.T
        unit = Arrow(
            np.eye(kernel.shared),
            np.zeros((*slots.shape, kernel.shared)),
            np.tile(np.eye(slots.shape[1]), (len(slots), 1, 1)),
            slots,
        )
        return cls._whitened(_scaled(changes, unit, widths), unit)

    @classmethod
    def postfit(cls, best: BestFit) -> Self:
        """Vary the parameters by their covariance, and those on a bound by their one side."""
        hessian, scale, *_ = best.curvature.determined
        flat, on_bound = np.isnan(best.sigma), best.curvature.at_bound
        steps = np.where(flat, PROBE * (1 + abs(best.theta)), best.sigma)
        lower, upper = bounds = best.fitter.bounds[..., 0]
        changes = finite_changes(best.model, best.theta, steps, bounds)
        chords = _ChordFit.of(best, _scaled(changes, hessian, scale))
        spread = cls._whitened(chords.changes, hessian)
        conditioned = cls._whitened(chords.changes, chords.information)
        if spread._is_looser(conditioned, ~best.model.masked):
            spread = replace(conditioned, conditioned=True)
        inward = np.where(on_bound & ~flat, np.minimum(steps, upper - lower), 0.0)
        edges = _scaled(changes, hessian, inward)
        smooth, _ = hessian.split(best.determined.astype(float))
        return replace(
            spread,
            bends=chords.constrained(changes.bends * smooth) + chords.absorbed(edges.shared)[0],
            local=np.concatenate([spread.local, edges.local], axis=-1),
            loose=_depends(changes, hessian, flat),
        )

    @classmethod
    def _whitened(cls, changes: Changes, hessian: Arrow) -> Self:
        """Use the inverse of `hessian` as the covariance, in the coordinates of `changes`."""
        conditional = np.linalg.inv(hessian.local)
        shared = changes.shared - changes.local @ (conditional @ hessian.mixed)
        root = _root(hessian.inverse(local=False))
        return cls(
            cells=changes.cells,
            shared=_times(shared, root),
            local=changes.local @ _root(conditional),
            loadings=root.T / np.linalg.norm(root, axis=1),
            bends=changes.bends,
            loose=np.zeros(changes.cells.shape, dtype=bool),
        )

    def _is_looser(self, other: "Spread", bins: Bools) -> bool:
        """Say whether one of the bins' totals is less certain than its count, and than `other`."""
        own, theirs = (
            (item.shared.sum(axis=1) ** 2).sum(axis=1) + (item.local.sum(axis=1) ** 2).sum(axis=1)
            for item in (self, other)
        )
        allowed = np.maximum(theirs, abs(self.cells.sum(axis=1)) + 1)
        return bool((own > MOST_EXCESS**2 * allowed)[bins].any())

    def sums(self, bins: slice, weights: Floats) -> tuple[Floats, Floats, Bools]:
        """Add samples up by `weights` (sums, S). Return yields, uncertainties and `loose`.

        Each is (bins + 1, sums), and ends with the sum over the bins.
        """
        shared = _with_total(weights @ self.shared[bins])
        local = _with_total(((weights @ self.local[bins]) ** 2).sum(axis=-1))
        bends = _with_total(weights @ self.bends[bins])
        one_sided = np.maximum(bends**2 - _times(shared, self.loadings) ** 2, 0.0)
        return (
            _with_total(self.cells[bins] @ weights.T),
            np.sqrt((shared**2 + one_sided).sum(axis=-1) + local),
            _with_total(self.loose[bins] @ weights.T) > 0,
        )


@dataclass(frozen=True)
class _ChordFit:
    """The fit, had the yields followed their chords. It is linear, so it cancels exactly."""

    changes: Changes
    weight: Floats  # (B,): one over the variance of each bin's count
    prior: Floats  # the curvature of each parameter's constraint
    information: Arrow

    @classmethod
    def of(cls, best: BestFit, changes: Changes) -> Self:
        """`changes` are in the coordinates of the fit's Hessian, which are 0 for what is held."""
        hessian, scale, *_ = best.curvature.determined
        weight = best.curvature.weight[:, 0]
        prior = abs(best.curvature.point.penalty_curvature[:, 0]) * scale**2
        shared, local = changes.shared.sum(axis=1), changes.local.sum(axis=1)
        weighted = (weight[:, None] * local)[..., None]
        information = Arrow(
            shared.T @ (weight[:, None] * shared),
            weighted * shared[:, None],
            weighted * local[:, None],
            hessian.slots,
        )
        information.add_to_diagonal(np.where(scale > 0, prior + RIDGE, 1.0))
        return cls(changes, weight, prior, information)

    def absorbed(self, shifts: Floats) -> tuple[Floats, Floats]:
        """Shift the cells (B, S, K), and let the parameters make up for each shift as they can.

        Returns what is left of the shifts, and the matrix (K, K) of the χ² that they cost.
        """
        shared, local = self.changes.shared, self.changes.local
        forces = self.weight[:, None] * shifts.sum(axis=1)
        moves = self.information.solve(
            self.information.merge(
                shared.sum(axis=1).T @ forces, local.sum(axis=1)[..., None] * forces[:, None]
            )
        )
        shared_moves, local_moves = self.information.split(moves)
        left = shifts - _times(shared, shared_moves) - local @ local_moves
        totals = left.sum(axis=1)
        cost = totals.T @ (self.weight[:, None] * totals) + moves.T @ (self.prior[:, None] * moves)
        return left, cost

    def constrained(self, bends: Floats) -> Floats:
        """Return what the data allow of the bends, each taken as a variable of unit variance."""
        left, cost = self.absorbed(bends)
        values, vectors = np.linalg.eigh(cost)
        # The symmetric root keeps each bend as near to its own parameter as can be.
        return _times(left, vectors / np.sqrt(1 + np.maximum(values, 0.0)) @ vectors.T)


def _scaled(changes: Changes, shape: Arrow, scale: Floats) -> Changes:
    """Return the slopes in the coordinates θ/`scale`."""
    shared, local = shape.split(scale)
    return changes._replace(shared=changes.shared * shared, local=changes.local * local[:, None])


def _depends(changes: Changes, shape: Arrow, chosen: Bools) -> Bools:
    """Return the cells that change with any of the chosen parameters."""
    shared, local = shape.split(chosen.astype(float))
    sizes = (abs(changes.shared) + abs(changes.bends)) @ shared
    result: Bools = sizes + (abs(changes.local) @ local[..., None])[..., 0] > NEGLIGIBLE
    return result


def _times(stack: Floats, matrix: Floats) -> Floats:
    """Return `stack @ matrix` by one large product, which is far quicker than one for each bin."""
    return np.tensordot(stack, matrix, axes=1)


def _root(covariances: Floats) -> Floats:
    """Return R with R Rᵀ equal to each matrix. Unlike Cholesky's, it survives rounding."""
    widths = np.sqrt(abs(diagonal(covariances)))[..., None]
    values, vectors = np.linalg.eigh(covariances / widths / widths.swapaxes(-1, -2))
    root: Floats = widths * vectors * np.sqrt(np.maximum(values, 0.0))[..., None, :]
    return root


def _with_total(values: Floats) -> Floats:
    return np.concatenate([values, values.sum(axis=0, keepdims=True)])
