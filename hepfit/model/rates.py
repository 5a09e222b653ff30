"""The expected rate in each bin, and its derivatives, over a batch of parameter points.

A cell is one sample in one bin: (nominal + shifts) × factors. The parameters come in two
groups. The *shared* ones, first, may touch any bin; each *local* one touches a single bin.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from hepfit.arrays import Floats, Ints, diagonal, padded
from hepfit.model.arrow import Arrow
from hepfit.model.modifiers import (
    SWEEP,
    BinFactors,
    HistoSysAt,
    HistoSysShifts,
    LinearFactors,
    NormSysAt,
    NormSysFactors,
    nonzero,
)


@dataclass(frozen=True)
class Kernel:
    """A workspace's yields and modifiers as arrays."""

    nominal: Floats  # (B, S, 1)
    segments: Ints  # the number of bins in each segment
    linear: LinearFactors
    normsys: NormSysFactors | None
    histosys: HistoSysShifts | None
    local: BinFactors
    mask: Ints | None = None  # these bins have a rate of 0, whatever the parameters

    @property
    def bins(self) -> int:
        return len(self.nominal)

    @property
    def shared(self) -> int:
        """The number of shared parameters."""
        return int(self.local.columns.start)

    @property
    def curved(self) -> slice:
        """The parameters in which the rates are not linear."""
        return slice(self.linear.columns.stop, self.shared)

    @property
    def is_curved(self) -> bool:
        return bool(self.normsys or self.histosys)

    @cached_property
    def linear_pattern(self) -> Floats:
        """1 where a linear factor multiplies a cell, as (B, S, P)."""
        shape = (len(self.segments), self.nominal.shape[1], -1)
        return self.linear.pattern.reshape(shape).repeat(self.segments, axis=0)

    @cached_property
    def batch_size(self) -> int:
        """The number of rows whose working arrays fit in the processor's cache together."""
        numbers = 6 * self.nominal.size + self.bins * (3 * self.shared + 30)
        numbers += 30 * self.local.columns.stop + (self.normsys.logs.size if self.normsys else 0)
        return int(np.clip(2**20 // numbers, 4, 4096))

    def by_segment(self, values: Floats) -> Floats:
        """Sum values (B, S, n) over the bins of each segment, as (K, n)."""
        if len(self.segments) < self.bins:
            values = np.add.reduceat(values, self.segments.cumsum() - self.segments)
        return values.reshape(-1, values.shape[-1])


@dataclass(frozen=True)
class Jacobian:
    """The derivatives of the bins' rates."""

    shared: Floats  # (R, B, shared parameters)
    local: Floats  # (local parameters, R): each is the derivative of its own bin
    layout: BinFactors
    linear: int  # this many parameters, from the first, are plain factors

    def pull_back(self, weight: Floats) -> Floats:
        """Return Σ_b weight_b ∂ν_b/∂θ, as (parameters, R)."""
        shared = (weight.T[:, None] @ self.shared)[:, 0].T
        return np.concatenate([shared, self.local * weight.take(self.layout.bins, axis=0)])

    def push_forward(self, step: Floats) -> Floats:
        """Return Σ_p ∂ν/∂θ_p step_p, as (B, R)."""
        count = self.shared.shape[-1]
        moved = self.layout.by_bin(self.local * step[count:])
        moved += (self.shared @ step[:count].T[..., None])[..., 0].T
        return moved


class Rates:
    """The rates at a batch of parameter points (parameters, R). Derivatives come on request."""

    def __init__(self, kernel: Kernel, theta: Floats) -> None:
        self.kernel, self.theta = kernel, theta
        self.normsys = self.histosys = None
        shape = (*kernel.nominal.shape[:2], theta.shape[1])
        factors = kernel.linear.value(theta[kernel.linear.columns])
        if kernel.normsys:
            self.normsys = NormSysAt(kernel.normsys, theta[kernel.normsys.columns])
            factors *= self.normsys.value
        self.factors = factors.reshape(-1, *shape[1:]).repeat(kernel.segments, axis=0)
        self.factors *= kernel.local.value(theta[kernel.shared :]).reshape(shape)
        if kernel.mask is not None:
            self.factors[kernel.mask] = 0.0
        yields = kernel.nominal
        if kernel.histosys:
            self.histosys = HistoSysAt(kernel.histosys, theta[kernel.histosys.columns])
            yields = yields + self.histosys.value.reshape(shape)
        self.cells: Floats = yields * self.factors  # (B, S, R)
        self.total: Floats = self.cells.sum(axis=1)  # (B, R)

    @cached_property
    def jacobian(self) -> Jacobian:
        kernel, linear = self.kernel, self.kernel.linear.columns
        shared = np.zeros((kernel.bins, self.theta.shape[1], kernel.shared))
        slopes = self.cells.transpose(0, 2, 1) @ kernel.linear_pattern
        np.divide(slopes, nonzero(self.theta[linear]).T, out=shared[..., linear])
        if self.normsys:
            out = shared[..., self.normsys.modifier.columns].transpose(1, 0, 2)
            self.normsys.jacobian(self.cells, out)
        if self.histosys:
            self.histosys.add_jacobian(self.factors, shared[..., self.histosys.modifier.columns])
        local = kernel.local.jacobian(self.theta[kernel.shared :], self.cells)
        return Jacobian(shared.transpose(1, 0, 2), local, kernel.local, linear.stop)

    def curvature(self, weight: Floats) -> Floats:
        """Return Σ_b weight_b ∂²ν_b/∂θ² for each parameter, taking one modifier at a time."""
        result = np.zeros(self.theta.shape)
        for modifier, own_weight in self._curved(weight):
            result[modifier.modifier.columns] += modifier.curvature(own_weight)
        return result

    def sweep(self, weight: Floats) -> Floats:
        """Return the change in Σ_b weight_b ν_b as each curved parameter alone goes along SWEEP."""
        result = np.zeros((self.kernel.shared, len(SWEEP), self.theta.shape[1]))
        for modifier, own_weight in self._curved(weight):
            result[modifier.modifier.columns] += modifier.sweep(own_weight)
        return result[self.kernel.curved]

    def _curved(self, weight: Floats) -> list[tuple[NormSysAt | HistoSysAt, Floats]]:
        pairs: list[tuple[NormSysAt | HistoSysAt, Floats]] = []
        if self.normsys:
            pairs.append((self.normsys, self.kernel.by_segment(self.cells * weight[:, None])))
        if self.histosys:
            own = self.factors * weight[:, None]
            pairs.append((self.histosys, own.reshape(-1, weight.shape[1])))
        return pairs

    def hessian(self, slope: Floats, bend: Floats) -> Arrow:
        """Return the Hessian of Σ_b F_b(ν_b) in a batch of one row, given F′ and F″ as (B, 1)."""
        kernel, linear = self.kernel, self.kernel.linear.columns
        log_slopes = np.zeros((len(kernel.linear.pattern), kernel.shared))
        log_slopes[:, linear] = kernel.linear.pattern / nonzero(self.theta[linear, 0])
        if self.normsys:
            log_slopes[:, self.normsys.modifier.columns] = self.normsys.log_slopes[:, 0].T
        # Two factors on one cell, then a factor and a shift, then the Gauss-Newton term.
        shared = log_slopes.T @ (kernel.by_segment(self.cells * slope[:, None]) * log_slopes)
        diagonal(shared)[:] = self.curvature(slope)[: kernel.shared, 0]
        by_bin = log_slopes.reshape(len(kernel.segments), self.cells.shape[1], kernel.shared)
        cell_slopes = by_bin.repeat(kernel.segments, axis=0)
        cell_slopes *= self.cells
        if self.histosys:
            columns = self.histosys.modifier.columns
            shifts = self.histosys.slopes() * self.factors
            cell_slopes[..., columns] += shifts
            cross = log_slopes.T @ kernel.by_segment(shifts * slope[:, None])
            shared[:, columns] += cross
            shared[columns] += cross.T
        jacobian = cell_slopes.sum(axis=1)
        shared += jacobian.T @ (bend * jacobian)

        slots = kernel.local.slots.T
        gamma = padded(nonzero(self.theta[kernel.shared :, 0]), 1.0)[slots]
        members = kernel.local.members / gamma[..., None]  # (B, G, S)
        own = members @ self.cells  # (B, G, 1)
        local = members @ (self.cells * members.transpose(0, 2, 1)) * slope[:, None]
        diagonal(local)[:] = 0.0
        local += bend[:, None] * own * own.transpose(0, 2, 1)
        mixed = (members * slope[:, None] + bend[:, None] * own) @ cell_slopes
        return Arrow(shared, mixed, local, slots)
