"""The kernel as dense arrays: the whole of a small model, or one block of a large one.

`modifiers` explains the words and the letters in shapes.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Self

import numpy as np

from hepfit.arrays import Bools, Floats, Ints, diagonal, padded
from hepfit.model.arrow import Arrow
from hepfit.model.factors import Gammas, LinearFactors
from hepfit.model.jacobian import DenseSlopes, SplitJacobian
from hepfit.model.modifiers import Factor, Holdable, ModifierAt, Shift, nonzero
from hepfit.model.segments import Segments
from hepfit.model.shifts import ShiftsAt

if TYPE_CHECKING:
    from hepfit.model.mcstats import BinShifts
    from hepfit.model.normsys import NormSysFactors
    from hepfit.model.sparse import SparseNormSys

# A batch's working arrays should hold no more numbers than the processor's cache does. But a few
# rows share each pass over large constants, unless memory would run short.
CACHED_NUMBERS, MOST_NUMBERS = 2**20, 2**24
FEW_ROWS, MOST_ROWS = 8, 4096


@dataclass(frozen=True)
class DenseKernel:
    """Yields and modifiers as arrays. `Kernel` explains its interface."""

    nominal: Floats  # (B, S, 1)
    segments: Segments
    linear: LinearFactors
    normsys: NormSysFactors | SparseNormSys | None
    local: Gammas
    shared: int
    shifts: tuple[Shift, ...] = ()
    factors: tuple[Factor, ...] = ()  # on whole segments
    bin_factors: tuple[Factor, ...] = ()  # these differ from bin to bin
    bin_shifts: BinShifts | None = None
    mask: Ints | None = None
    luminosity: float = 1.0

    @property
    def bins(self) -> int:
        return len(self.nominal)

    @property
    def size(self) -> int:
        return self.shared + len(self.local.bins)

    @property
    def scales(self) -> slice:
        return self.linear.columns

    @property
    def alphas(self) -> slice:
        return slice(self.linear.columns.stop, self.shared)

    @property
    def is_multilinear(self) -> bool:
        return not (self.normsys or self.shifts or self.factors or self.bin_factors)

    @property
    def has_functions(self) -> bool:
        return bool(self.factors or self.bin_factors)

    @cached_property
    def single_bins(self) -> Segments:
        """The segments of the `bin_factors`."""
        return Segments([1] * self.bins)

    @cached_property
    def numbers(self) -> int:
        """About how many numbers the working arrays of one row hold."""
        numbers = 6 * self.nominal.size + self.bins * (3 * self.shared + 30)
        numbers += 30 * self.size
        numbers += self.normsys.numbers if self.normsys else 0
        numbers += sum(2 * len(self.linear.pattern) * len(item.columns) for item in self.factors)
        return numbers + sum(2 * self.nominal.size * len(item.columns) for item in self.bin_factors)

    @cached_property
    def batch_size(self) -> int:
        cached = min(CACHED_NUMBERS // self.numbers, MOST_ROWS)
        return max(cached, min(MOST_NUMBERS // self.numbers, FEW_ROWS), 1)

    def at(self, theta: Floats) -> DenseRates:
        return DenseRates(self, theta)

    def masking(self, bins: Bools) -> Self:
        mask = bins.nonzero()[0]
        return replace(self, mask=mask if self.mask is None else np.union1d(self.mask, mask))

    def holding(self, names: Collection[str]) -> Self:
        factors = (x.holding(names) if isinstance(x, Holdable) else x for x in self.bin_factors)
        return replace(self, bin_factors=tuple(factors))

    def with_luminosity(self, luminosity: float) -> Self:
        return replace(self, luminosity=luminosity)


class DenseRates:
    """The rates of a dense kernel. `Rates` explains its interface."""

    def __init__(self, kernel: DenseKernel, theta: Floats) -> None:
        self.kernel, self.theta = kernel, theta
        self.normsys = self.bin_shifts = None
        factors = kernel.linear.value(theta[kernel.scales])
        if kernel.normsys:
            self.normsys = kernel.normsys.at(theta)
            factors *= self.normsys.value
        self.whole_factors = [modifier.at(theta) for modifier in kernel.factors]
        for factor in self.whole_factors:
            factors *= factor.value
        if kernel.luminosity != 1:
            factors *= kernel.luminosity
        self.factors = kernel.segments.spread(factors)
        self.factors *= kernel.local.value(theta[kernel.shared :]).reshape(self.factors.shape)
        self.bin_factors = [modifier.at(theta) for modifier in kernel.bin_factors]
        for factor in self.bin_factors:
            self.factors *= factor.value.reshape(self.factors.shape)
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

    @property
    def by_sample(self) -> Floats:
        return self.cells

    @cached_property
    def jacobian(self) -> SplitJacobian[DenseSlopes]:
        kernel = self.kernel
        shared = self._shared_slopes(self.cells, self.factors).transpose(1, 0, 2)
        slopes = DenseSlopes(shared, kernel.scales.stop)
        return SplitJacobian(slopes, self._local_slopes(), kernel.local)

    def pull_back(self, weight: Floats) -> Floats:
        kernel, scales = self.kernel, self.kernel.scales
        result = np.zeros(self.theta.shape)
        by_sample = kernel.segments.sum(self.cells * weight[:, None])
        result[scales] = kernel.linear.pattern.T @ by_sample / nonzero(self.theta[scales])
        result[kernel.shared :] = self._local_slopes() * weight[kernel.local.bins]
        for modifier, own_weight in self._weighted_modifiers(weight):
            result[modifier.columns] += modifier.pull_back(own_weight)
        return result

    def _local_slopes(self) -> Floats:
        """Return the derivative of each local parameter's own bin, as (P, R)."""
        slopes = self.kernel.local.jacobian(self.theta[self.kernel.shared :], self.cells)
        if self.bin_shifts:
            slopes += self.bin_shifts.jacobian()
        return slopes

    def _shared_slopes(self, cells: Floats, factors: Floats) -> Floats:
        """Return each bin's derivatives (B, R, P), had its cells these rates and factors."""
        kernel, scales = self.kernel, self.kernel.scales
        slopes = np.zeros((kernel.bins, self.theta.shape[1], kernel.shared))
        np.divide(kernel.linear.sums(cells), nonzero(self.theta[scales]).T, out=slopes[..., scales])
        if normsys := self.normsys:
            normsys.jacobian(cells, kernel.segments, slopes[..., normsys.columns])
        for factor in self.whole_factors:
            slopes[..., factor.columns] += factor.jacobian(cells, kernel.segments)
        for factor in self.bin_factors:
            slopes[..., factor.columns] += factor.jacobian(cells, kernel.single_bins)
        for shift in self.shifts:
            slopes[..., shift.columns] += shift.jacobian(factors)
        return slopes

    def curvature(self, weight: Floats) -> Floats:
        result = np.zeros(self.theta.shape)
        for modifier, own_weight in self._weighted_modifiers(weight):
            result[modifier.columns] += modifier.curvature(own_weight)
        return result

    def finite_changes(self, weight: Floats, alphas: Floats) -> Floats:
        result = np.zeros((self.kernel.shared, len(alphas), self.theta.shape[1]))
        for modifier, own_weight in self._weighted_modifiers(weight):
            result[modifier.columns] += modifier.finite_changes(own_weight, alphas)
        return result[self.kernel.alphas]

    def _weighted_modifiers(self, weight: Floats) -> list[tuple[ModifierAt, Floats]]:
        pairs: list[tuple[ModifierAt, Floats]] = []
        if factors := [item for item in (self.normsys, *self.whole_factors) if item]:
            own = self.kernel.segments.sum(self.cells * weight[:, None])
            pairs += [(factor, own) for factor in factors]
        pairs += [(factor, _flat(self.cells * weight[:, None])) for factor in self.bin_factors]
        return pairs + [(shift, self.factors * weight[:, None]) for shift in self.shifts]

    def lone_shifts(self, ends: Floats) -> tuple[Ints, Floats]:
        """Return the parameters that are only a histosys, in a batch of one row.

        With them come the changes of the cells (B, S, P) as each alone goes to its value in `ends`.
        """
        kernel = self.kernel
        if not (self.shifts and isinstance(histosys := self.shifts[0], ShiftsAt)):
            return np.zeros(0, dtype=np.intp), self.cells[..., :0]
        lone = np.ones(kernel.shared, dtype=bool)
        for other in (self.normsys, *self.whole_factors, *self.bin_factors, *self.shifts[1:]):
            if other:
                lone[other.columns] = False
        own = lone[histosys.columns]
        changes = histosys.changes(ends[histosys.columns])[..., own] * self.factors
        return np.arange(kernel.shared)[histosys.columns][own], changes

    def hessian(self, slope: Floats, curvature: Floats) -> Arrow:
        kernel, jacobian = self.kernel, self.jacobian.shared.array[0]
        shared, log_slopes = self._second_derivatives(slope)
        shared += jacobian.T @ (curvature * jacobian)

        slots = kernel.local.slots.T
        gamma = padded(nonzero(self.theta[kernel.shared :, 0]), 1.0)[slots]
        members = kernel.local.members / gamma[..., None]  # (B, G, S)
        local = members @ (self.cells * members.transpose(0, 2, 1)) * slope[:, None]
        diagonal(local)[:] = 0.0
        cell_slopes = members * self.cells.transpose(0, 2, 1)  # by the local parameters
        if self.bin_shifts:
            factor_slopes = kernel.segments.spread(log_slopes)
            for factor in self.bin_factors:
                own_slopes = kernel.single_bins.spread(factor.log_slopes[0])
                factor_slopes[..., factor.columns] += own_slopes
            shared += self.bin_shifts.hessian(slope, factor_slopes)
            cell_slopes += self.bin_shifts.slopes()
        own = cell_slopes.sum(axis=2, keepdims=True)  # (B, G, 1)
        local += curvature[:, None] * own * own.transpose(0, 2, 1)
        mixed = curvature[:, None] * own * jacobian[:, None]
        for slot in range(slots.shape[1] if len(kernel.local.bins) else 0):
            factors = self.factors * members[:, slot, :, None]
            mixed[:, slot] += (
                slope * self._shared_slopes(cell_slopes[:, slot, :, None], factors)[:, 0]
            )
        return Arrow(shared, mixed, local, slots)

    def _second_derivatives(self, slope: Floats) -> tuple[Floats, Floats]:
        """Return Σ_b slope_b ∂²ν_b/∂θ∂θ′ for the shared θ, and `_factor_hessian`'s slopes.

        Each modifier adds its own second derivatives, and those it has with earlier factors.
        """
        segments, cell_weight = self.kernel.segments, self.cells * slope[:, None]
        hessian, log_slopes = self._factor_hessian(segments.sum(cell_weight))

        def with_factors(weighted_slopes: Floats, count: int) -> Floats:
            cross: Floats = log_slopes.T @ segments.sum(weighted_slopes)
            for factor in self.bin_factors[:count]:
                cross[factor.columns] += factor.log_slopes[0].T @ _flat(weighted_slopes)
            return cross

        for count, factor in enumerate(self.bin_factors):
            own_slopes = self.kernel.single_bins.spread(factor.log_slopes[0])
            cross = with_factors(cell_weight * own_slopes, count)
            _add_block(hessian, factor.columns, factor.hessian(_flat(cell_weight)), cross)
        for shift in self.shifts:
            weight = self.factors * slope[:, None]
            cross = with_factors(weight * shift.slopes(), len(self.bin_factors))
            _add_block(hessian, shift.columns, shift.hessian(weight), cross)
        return hessian, log_slopes

    def _factor_hessian(self, weight: Floats) -> tuple[Floats, Floats]:
        """Return Σ weight × f″/f for the samples' whole factors f, and their slopes f′/f (K, P).

        No factor meets its own slope twice, since that would lose all precision near f = 0.
        """
        kernel, scales = self.kernel, self.kernel.scales
        log_slopes = np.zeros((len(weight), kernel.shared))
        log_slopes[:, scales] = kernel.linear.pattern / nonzero(self.theta[scales, 0])
        if self.normsys:
            log_slopes[:, self.normsys.columns] = self.normsys.log_slopes[0]
        hessian = log_slopes.T @ (weight * log_slopes)
        diagonal(hessian)[:] = 0.0
        if self.normsys:
            diagonal(hessian)[self.normsys.columns] = self.normsys.hessian_diagonal(weight)[:, 0]
        for factor in self.whole_factors:
            own = factor.log_slopes[0]
            _add_block(
                hessian, factor.columns, factor.hessian(weight), log_slopes.T @ (weight * own)
            )
            log_slopes[:, factor.columns] += own
        return hessian, log_slopes


def _flat(values: Floats) -> Floats:
    """Return values (B, S, n) as (B × S, n)."""
    return values.reshape(len(values) * values.shape[1], values.shape[2])


def _add_block(hessian: Floats, columns: slice | Ints, own: Floats, cross: Floats) -> None:
    """Add a modifier's own second derivatives, and those that it has with the factors."""
    cross[columns] += own / 2
    hessian[:, columns] += cross
    hessian[columns] += cross.T
