"""The Gaussian terms of Combine's autoMCStats: local parameters that shift their bin.

With the samples' factors f and errors e, a parameter x of one sample adds x f e. One that the
samples share adds x √Σ(f e)², of which each sample takes a part in proportion to its (f e)².
"""

import numpy as np

from hepfit.arrays import Floats, Ints, padded, ragged
from hepfit.model.factors import Gammas, gathered_sum


class BinShifts:
    def __init__(self, layout: Gammas, parameter: Ints, cell: Ints, errors: Floats) -> None:
        shape = layout.members.shape[0], layout.members.shape[2], 1
        self.cells = ragged(parameter, cell, len(layout.bins))
        self.owners = np.full(shape[:2], -1)  # the parameter of each cell
        self.owners.flat[cell] = parameter
        shared = np.bincount(parameter)[parameter] > 1
        self.own, self.pooled = np.zeros(shape), np.zeros(shape)
        self.own.flat[cell], self.pooled.flat[cell] = errors * ~shared, errors * shared
        # This keeps the square root smooth where every factor is 0.
        self.least = 1e-18 * (self.pooled**2).sum(axis=1, keepdims=True) + 1e-100
        slots = layout.slots.T[..., None]
        self.members = (slots == self.owners[:, None]) & (slots >= 0)  # (B, G, S)

    def at(self, local: Floats, factors: Floats) -> "BinShiftsAt":
        return BinShiftsAt(self, local, factors)


class BinShiftsAt:
    """The shifts, given the local parameters and the cells' factors (B, S, R)."""

    def __init__(self, modifier: BinShifts, local: Floats, factors: Floats) -> None:
        self.modifier = modifier
        variances = (factors * modifier.pooled) ** 2
        self.error = np.sqrt(variances.sum(axis=1, keepdims=True) + modifier.least)
        self.parts = variances / self.error
        self.unit = self.parts + factors * modifier.own  # the cells' shifts at x = 1
        self.x = padded(local, 0.0)[modifier.owners]
        self.value: Floats = self.x * self.unit

    def jacobian(self) -> Floats:
        """Return the derivative of each local parameter's own bin, as (P, R)."""
        return gathered_sum(self.unit.reshape(-1, self.unit.shape[-1]), self.modifier.cells)

    def slopes(self) -> Floats:
        """Return the cells' derivatives in a batch of one row, as (B, G, S)."""
        result: Floats = self.modifier.members * self.unit.transpose(0, 2, 1)
        return result

    def hessian(self, slope: Floats, log_slopes: Floats) -> Floats:
        """Return what the square root adds to the Hessian, given the factors' slopes (B, S, P)."""
        plain = self.parts * log_slopes
        weighted = plain * self.x * slope[:, None]
        size = log_slopes.shape[0] * log_slopes.shape[1], log_slopes.shape[2]
        result: Floats = weighted.reshape(size).T @ log_slopes.reshape(size)
        result -= weighted.sum(axis=1).T @ (plain.sum(axis=1) / self.error[:, 0])
        return result
