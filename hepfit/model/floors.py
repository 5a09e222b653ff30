"""Yields that stop at 0, as ROOT and Combine make them."""

import numpy as np

from hepfit.arrays import Floats, Ints
from hepfit.model.shifts import Shifts

# The corner of the floor is rounded over this share of the cell's largest shift, since a minimum
# may lie in it, and a Newton step needs a second derivative there.
ROUNDING = 1e-3
# The rounding of a cell that nothing shifts.
NO_ROUNDING = 1e-100


def rounding(shifts: Shifts) -> Floats:
    """Return the yield below which each cell's floor is felt, as (B, S, 1)."""
    largest: Floats = abs(shifts.parts).sum(axis=0).max(axis=-1)[..., None]
    return ROUNDING * largest + NO_ROUNDING


def floor(yields: Floats, width: Floats) -> tuple[Floats, Floats, Floats]:
    """Return max(yields, 0), rounded between −width and width, and its two derivatives."""
    x = (yields / width).clip(-1.0, 1.0)
    rise = x + 1
    value = np.maximum(yields, width * rise * rise * rise * (3 - x) / 16)
    return value, rise * rise * (2 - x) / 4, 0.75 * rise * (1 - x) / width


class FlooredShifts:
    """histosys, where the yields of some cells stop at 0."""

    def __init__(self, shifts: Shifts, nominal: Floats, cells: Ints) -> None:
        self.shifts, self.cells = shifts, cells
        self.nominal = nominal.reshape(-1, 1)[cells]
        self.rounding = rounding(shifts).reshape(-1, 1)[cells]

    def at(self, theta: Floats) -> "FlooredShiftsAt":
        return FlooredShiftsAt(self, theta)


class FlooredShiftsAt:
    """The floored shifts at a batch of α. `value` is what they add to the nominal yields."""

    def __init__(self, modifier: FlooredShifts, theta: Floats) -> None:
        self.cells, self.shifts = modifier.cells, modifier.shifts.at(theta)
        self.columns, shape = self.shifts.columns, self.shifts.value.shape
        value = self.shifts.value.reshape(-1, shape[-1]).copy()
        yields, slope, self.floor_curvature = floor(
            modifier.nominal + value[self.cells], modifier.rounding
        )
        slopes = np.ones(value.shape)
        value[self.cells], slopes[self.cells] = yields - modifier.nominal, slope
        self.value: Floats = value.reshape(shape)
        self.floor_slope: Floats = slopes.reshape(shape)

    def jacobian(self, factors: Floats) -> Floats:
        return self.shifts.jacobian(factors * self.floor_slope)

    def slopes(self) -> Floats:
        return self.shifts.slopes() * self.floor_slope

    def pull_back(self, weight: Floats) -> Floats:
        return self.shifts.pull_back(weight * self.floor_slope)

    def curvature(self, weight: Floats) -> Floats:
        return self.shifts.curvature(weight * self.floor_slope)

    def hessian(self, weight: Floats) -> Floats:
        slopes = self.shifts.slopes().reshape(weight.size, -1)[self.cells]
        in_corner = weight.reshape(-1, 1)[self.cells] * self.floor_curvature
        return self.shifts.hessian(weight * self.floor_slope) + slopes.T @ (in_corner * slopes)

    def finite_changes(self, weight: Floats, alphas: Floats) -> Floats:
        return self.shifts.finite_changes(weight * self.floor_slope, alphas)
