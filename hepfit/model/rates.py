"""The expected rate in each bin, and its derivatives, over a batch of parameter points.

A cell is one sample in one bin: (nominal + shifts) × factors. The parameters come in two
groups. The *shared* ones, first, may touch any bin; each *local* one touches a single bin.
"""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from hepfit.arrays import Floats, Ints, diagonal, padded
from hepfit.model.arrow import Arrow
from hepfit.model.jacobian import Jacobian
from hepfit.model.modifiers import BinFactors, LinearFactors, nonzero
from hepfit.model.segments import Segments

if TYPE_CHECKING:
    from hepfit.model.floors import FlooredShifts, FlooredShiftsAt
    from hepfit.model.formulas import Formulas, FormulasAt
    from hepfit.model.lognormal import LogFactors, LogFactorsAt
    from hepfit.model.mcstats import BinShifts
    from hepfit.model.morphs import Morphs, MorphsAt
    from hepfit.model.normsys import NormSysAt, NormSysFactors
    from hepfit.model.shifts import Shifts, ShiftsAt
    from hepfit.model.sparse import SparseNormSys, SparseNormSysAt

    ModifierAt = (
        NormSysAt
        | SparseNormSysAt
        | LogFactorsAt
        | FormulasAt
        | ShiftsAt
        | FlooredShiftsAt
        | MorphsAt
    )


@dataclass(frozen=True)
class Kernel:
    """A workspace's yields and modifiers as arrays.

    At a point, each of `factors` has a `value` (K, R) and each of `shifts` one of (B, S, R). Both
    give their part of the `jacobian`, and for a single row their `log_slopes` or `slopes`. Given a
    weight for each value, they give the weighted sum's exact `hessian`, and estimates of its
    `curvature` along each parameter and of its `finite_changes` as each alone takes other values.
    """

    nominal: Floats  # (B, S, 1)
    segments: Segments
    linear: LinearFactors
    normsys: NormSysFactors | SparseNormSys | None
    local: BinFactors
    shifts: tuple[Shifts | FlooredShifts | Morphs, ...] = ()
    factors: tuple[LogFactors | Formulas, ...] = ()
    bin_shifts: BinShifts | None = None
    mask: Ints | None = None  # these bins have a rate of 0, whatever the parameters
    non_monotonic: tuple[int, ...] = ()  # the `scales` with which a rate may both rise and fall
    luminosity: float = 1.0  # a factor on every rate

    @property
    def bins(self) -> int:
        return len(self.nominal)

    @property
    def shared(self) -> int:
        """The number of shared parameters."""
        return int(self.local.columns.start)

    @property
    def scales(self) -> slice:
        """The shared parameters that have a scale of their own, such as free factors."""
        return self.linear.columns

    @property
    def alphas(self) -> slice:
        """The shared parameters that count standard deviations of a systematic."""
        return slice(self.linear.columns.stop, self.shared)

    @property
    def is_multilinear(self) -> bool:
        """Whether the rates are only sums of products of the parameters."""
        return not (self.normsys or self.shifts or self.factors)

    # Old names, to go once their last users have.
    curved = alphas
    is_curved = property(lambda self: not self.is_multilinear)
    turning = property(lambda self: self.non_monotonic)

    @cached_property
    def linear_pattern(self) -> Floats:
        """1 where a linear factor multiplies a cell, as (B, S, P)."""
        return self.segments.spread(self.linear.pattern)

    @cached_property
    def batch_size(self) -> int:
        """The number of rows whose working arrays fit in the processor's cache together."""
        numbers = 6 * self.nominal.size + self.bins * (3 * self.shared + 30)
        numbers += 30 * self.local.columns.stop + (self.normsys.numbers if self.normsys else 0)
        numbers += sum(2 * len(self.linear.pattern) * len(item.columns) for item in self.factors)
        # A few rows share each pass over large constants, unless memory would run short.
        return max(min(2**20 // numbers, 4096), min(2**24 // numbers, 8), 1)


class Rates:
    """The rates at a batch of parameter points (parameters, R). Derivatives come on request."""

    def __init__(self, kernel: Kernel, theta: Floats) -> None:
        self.kernel, self.theta = kernel, theta
        self.normsys = self.bin_shifts = None
        factors = kernel.linear.value(theta[kernel.linear.columns])
        if kernel.normsys:
            self.normsys = kernel.normsys.at(theta)
            factors *= self.normsys.value
        self.others = [modifier.at(theta) for modifier in kernel.factors]
        for factor in self.others:
            factors *= factor.value
        if kernel.luminosity != 1:
            factors *= kernel.luminosity
        self.factors = kernel.segments.spread(factors)
        self.factors *= kernel.local.value(theta[kernel.shared :]).reshape(self.factors.shape)
        if kernel.mask is not None:
            self.factors[kernel.mask] = 0.0
        yields = kernel.nominal
        self.shifts = [modifier.at(theta) for modifier in kernel.shifts]
        for shift in self.shifts:
            yields = yields + shift.value
        self.cells: Floats = yields * self.factors  # (B, S, R)
        if kernel.bin_shifts:
            self.bin_shifts = kernel.bin_shifts.at(theta[kernel.shared :], self.factors)
            self.cells += self.bin_shifts.value
        self.total: Floats = self.cells.sum(axis=1)  # (B, R)

    @cached_property
    def jacobian(self) -> Jacobian:
        kernel, linear = self.kernel, self.kernel.linear.columns
        shared = np.zeros((kernel.bins, self.theta.shape[1], kernel.shared))
        slopes = self.cells.transpose(0, 2, 1) @ kernel.linear_pattern
        np.divide(slopes, nonzero(self.theta[linear]).T, out=shared[..., linear])
        if normsys := self.normsys:
            normsys.jacobian(self.cells, kernel.segments, shared[..., normsys.columns])
        for factor in self.others:
            shared[..., factor.columns] += factor.jacobian(self.cells, kernel.segments)
        for shift in self.shifts:
            shared[..., shift.columns] += shift.jacobian(self.factors)
        local = kernel.local.jacobian(self.theta[kernel.shared :], self.cells)
        if self.bin_shifts:
            local += self.bin_shifts.jacobian()
        return Jacobian(shared.transpose(1, 0, 2), local, kernel.local, linear.stop)

    def curvature(self, weight: Floats) -> Floats:
        """Estimate Σ_b weight_b ∂²ν_b/∂θ² for each parameter, taking one modifier at a time."""
        result = np.zeros(self.theta.shape)
        for modifier, own_weight in self._weighted_modifiers(weight):
            result[modifier.columns] += modifier.curvature(own_weight)
        return result

    def finite_changes(self, weight: Floats, alphas: Floats) -> Floats:
        """Estimate the change in Σ_b weight_b ν_b as each α alone takes each of `alphas`.

        It is (α, len(alphas), R), and exact where each α acts on a sample through one modifier.
        """
        result = np.zeros((self.kernel.shared, len(alphas), self.theta.shape[1]))
        for modifier, own_weight in self._weighted_modifiers(weight):
            result[modifier.columns] += modifier.finite_changes(own_weight, alphas)
        return result[self.kernel.alphas]

    def _weighted_modifiers(self, weight: Floats) -> list[tuple[ModifierAt, Floats]]:
        pairs: list[tuple[ModifierAt, Floats]] = []
        if factors := [item for item in (self.normsys, *self.others) if item]:
            own = self.kernel.segments.sum(self.cells * weight[:, None])
            pairs += [(factor, own) for factor in factors]
        return pairs + [(shift, self.factors * weight[:, None]) for shift in self.shifts]

    def hessian(self, slope: Floats, curvature: Floats) -> Arrow:
        """Return the Hessian of Σ_b F_b(ν_b) in a batch of one row, given F′ and F″ as (B, 1)."""
        kernel = self.kernel
        shared, log_slopes = self._factor_hessian(kernel.segments.sum(self.cells * slope[:, None]))
        factor_slopes = kernel.segments.spread(log_slopes)
        cell_slopes = factor_slopes * self.cells
        for shift in self.shifts:
            shifts = shift.slopes() * self.factors
            cell_slopes[..., shift.columns] += shifts
            cross = log_slopes.T @ kernel.segments.sum(shifts * slope[:, None])
            _add_block(shared, shift.columns, shift.hessian(self.factors * slope[:, None]), cross)
        jacobian = cell_slopes.sum(axis=1)
        shared += jacobian.T @ (curvature * jacobian)

        slots = kernel.local.slots.T
        gamma = padded(nonzero(self.theta[kernel.shared :, 0]), 1.0)[slots]
        members = kernel.local.members / gamma[..., None]  # (B, G, S)
        own = members @ self.cells  # (B, G, 1)
        local = members @ (self.cells * members.transpose(0, 2, 1)) * slope[:, None]
        diagonal(local)[:] = 0.0
        mixed = (members * slope[:, None]) @ cell_slopes
        if self.bin_shifts:
            shared += self.bin_shifts.hessian(slope, factor_slopes)
            units = self.bin_shifts.slopes()
            own += units.sum(axis=2, keepdims=True)
            mixed += (units * slope[:, None]) @ factor_slopes
        local += curvature[:, None] * own * own.transpose(0, 2, 1)
        mixed += curvature[:, None] * own * jacobian[:, None]
        return Arrow(shared, mixed, local, slots)

    def _factor_hessian(self, weight: Floats) -> tuple[Floats, Floats]:
        """Return Σ weight × f″/f for the samples' whole factors f, and their slopes f′/f (K, P).

        No factor meets its own slope twice, since that would lose all precision near f = 0.
        """
        kernel, linear = self.kernel, self.kernel.linear.columns
        log_slopes = np.zeros((len(weight), kernel.shared))
        log_slopes[:, linear] = kernel.linear.pattern / nonzero(self.theta[linear, 0])
        if self.normsys:
            log_slopes[:, self.normsys.columns] = self.normsys.log_slopes[0]
        hessian = log_slopes.T @ (weight * log_slopes)
        diagonal(hessian)[:] = 0.0
        if self.normsys:
            diagonal(hessian)[self.normsys.columns] = self.normsys.hessian_diagonal(weight)[:, 0]
        for factor in self.others:
            own = factor.log_slopes[0]
            _add_block(
                hessian, factor.columns, factor.hessian(weight), log_slopes.T @ (weight * own)
            )
            log_slopes[:, factor.columns] += own
        return hessian, log_slopes


def _add_block(hessian: Floats, columns: slice | Ints, own: Floats, cross: Floats) -> None:
    """Add a modifier's own second derivatives, and those that it has with the factors."""
    cross[columns] += own / 2
    hessian[:, columns] += cross
    hessian[columns] += cross.T
