"""Carry the parameters' uncertainties over to the yields, without forming their whole covariance.

A covariance sees only the half difference of the changes at +1σ and −1σ. Where both go the same
way their mean, the even part, is larger, and takes its place: max(|d₊ − d₋|, |d₊ + d₋|)/2 is the
mean size of the two changes.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

from hepfit.arrays import Bools, Floats, Ints
from hepfit.inference.best_fit import BestFit
from hepfit.model.auxiliary import prior_widths
from hepfit.model.chords import Chords
from hepfit.model.kernel import Hessian
from hepfit.model.model import Model

# An undetermined parameter moves by this share of its size, only to show what depends on it.
PROBE = 1e-3
# A fitted bin is known no worse than its own count. Steps of a whole standard deviation that
# exceed this by more than a tenth have spoilt the cancellations between the parameters.
MOST_EXCESS = 1.1
# Keeps a matrix with a diagonal of about 1 invertible, and is too small to show in a result.
RIDGE = 1e-13


@dataclass(frozen=True)
class Spread:
    """The cells' yields and their uncertainties. K counts the parameters with an even part."""

    chords: Chords
    hessian: Hessian | None  # the inverse covariance in the chords' coordinates, or else 1
    odd: Floats  # (B, S, K): what the covariance sees of a step of each
    even: Floats  # (B, S, K)
    undetermined: Bools  # (B, S): the cell depends on an undetermined parameter
    on_bound: Chords | None = None  # the one-sided steps of the local parameters on a bound
    conditioned: bool = False  # whether the covariance was made anew from the finite changes

    @classmethod
    def prefit(cls, model: Model) -> Self:
        """Vary each parameter within its constraint. Free factors stay put."""
        widths = prior_widths(model)
        chords = Chords.of(model.unmasked.kernel, model.nominal[:, 0], widths, model.bounds[..., 0])
        uneven = np.flatnonzero(chords.uneven(widths))
        chords = chords.scaled(widths)
        odd = chords.times(_units(chords, uneven))
        undetermined = np.zeros(chords.yields.shape, dtype=bool)
        return cls(chords, None, odd, chords.even_parts(uneven), undetermined)

    @classmethod
    def postfit(cls, best: BestFit) -> Self:
        """Vary the parameters by their covariance, and those on a bound by their one side."""
        hessian, scale, *_ = best.curvature.determined
        flat, on_bound = np.isnan(best.sigma), best.curvature.at_bound
        steps = _steps(best, scale)
        lower, upper = bounds = best.fitter.bounds[..., 0]
        chords = Chords.of(best.model.unmasked.kernel, best.theta, steps, bounds)
        prior = abs(best.curvature.point.penalty_curvature[:, 0]) * scale**2
        fit = _ChordFit(chords.scaled(scale), best.curvature.weight[:, 0], prior, scale > 0)
        if conditioned := fit.is_tighter(hessian, ~best.model.masked):
            hessian = fit.information

        inward = np.where(on_bound & ~flat, np.minimum(steps, upper - lower), 0.0)
        shared = np.arange(chords.size) < chords.shared
        uneven = np.flatnonzero((chords.uneven(steps) & best.determined) | (shared & (inward > 0)))
        units = _units(chords, uneven)
        odd = even = chords.even_parts(uneven)
        if len(uneven):
            covariances = hessian.solve(units)
            odd = fit.chords.times(covariances / np.sqrt(abs((covariances * units).sum(axis=0))))
            even = fit.constrained(even * best.determined[uneven])
            even += fit.absorbed(chords.times(units * inward[:, None]))[0]
        one_sided = chords.scaled(np.where(shared, 0.0, inward)) if inward[~shared].any() else None
        return cls(fit.chords, hessian, odd, even, chords.depends_on(flat), one_sided, conditioned)

    def sums(self, bins: slice, weights: Floats) -> tuple[Floats, Floats, Bools]:
        """Add samples up by `weights` (sums, S). Return yields, uncertainties and `undetermined`.

        Each is (bins + 1, sums), and ends with the sum over the bins.
        """
        variances = self.chords.variances(self.hessian, bins, weights)
        if self.on_bound:
            variances += self.on_bound.variances(None, bins, weights)
        odd, even = (_with_total(weights @ part[bins]) for part in (self.odd, self.even))
        return (
            _with_total(self.chords.yields[bins] @ weights.T),
            np.sqrt(variances + np.maximum(even**2 - odd**2, 0.0).sum(axis=-1)),
            _with_total(self.undetermined[bins] @ weights.T) > 0,
        )


@dataclass(frozen=True)
class _ChordFit:
    """The fit, had the yields followed their chords. It is linear, so it cancels exactly."""

    chords: Chords  # in the coordinates of the fit's Hessian
    weight: Floats  # (B,): one over the variance of each bin's count
    prior: Floats  # the curvature of each parameter's constraint
    floating: Bools

    @cached_property
    def information(self) -> Hessian:
        information = self.chords.information(self.weight)
        information.add_to_diagonal(np.where(self.floating, self.prior + RIDGE, 1.0))
        return information

    def is_tighter(self, hessian: Hessian, bins: Bools) -> bool:
        """Say whether `hessian` leaves a bin's total less certain than its count, and than this."""
        yields = self.chords.yields

        def variances(matrix: Hessian) -> Floats:
            everything = slice(0, len(yields)), np.ones((1, yields.shape[1]))
            return self.chords.variances(matrix, *everything)[:-1, 0]

        theirs = variances(hessian) / MOST_EXCESS**2
        doubtful = bins & (theirs > abs(yields.sum(axis=1)) + 1)
        return bool(doubtful.any() and (theirs > variances(self.information))[doubtful].any())

    def absorbed(self, shifts: Floats) -> tuple[Floats, Floats]:
        """Shift the cells (B, S, K), and let the parameters make up for each shift as they can.

        Returns what is left of the shifts, and the matrix (K, K) of the χ² that they cost.
        """
        forces = self.chords.pull_back(self.weight[:, None] * shifts.sum(axis=1))
        moves = self.information.solve(forces)
        left = shifts - self.chords.times(moves)
        totals = left.sum(axis=1)
        cost = totals.T @ (self.weight[:, None] * totals) + moves.T @ (self.prior[:, None] * moves)
        return left, cost

    def constrained(self, even: Floats) -> Floats:
        """Return what the data allow of even parts, each taken as a variable of unit variance."""
        left, cost = self.absorbed(even)
        values, vectors = np.linalg.eigh(cost)
        # The symmetric root keeps each as near to its own parameter as can be.
        root = vectors / np.sqrt(1 + np.maximum(values, 0.0)) @ vectors.T
        return np.tensordot(left, root, axes=1)


def _steps(best: BestFit, scale: Floats) -> Floats:
    """Return how far each parameter moves. `scale` is its uncertainty with the others held."""
    steps = np.where(np.isnan(best.sigma), PROBE * (1 + abs(best.theta)), best.sigma)
    # The free parameters of a density or a formula may undo each other almost wholly. A step of
    # one alone by its whole uncertainty would go far beyond what the data allow.
    turns, parameters = best.model.likelihood.turns, best.model.parameters
    curved = (index for index, turn in turns.items() if not turn.quadratic)
    shapes = [i for i in curved if best.determined[i] and not parameters[i].constraint]
    steps[shapes] = np.minimum(steps, scale)[shapes]
    return steps


def _units(chords: Chords, indices: Ints) -> Floats:
    return np.where(np.arange(chords.size)[:, None] == indices, 1.0, 0.0)


def _with_total(values: Floats) -> Floats:
    return np.concatenate([values, values.sum(axis=0, keepdims=True)])
