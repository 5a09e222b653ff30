"""Combine's shape and shapeN: templates that change their shape, and keep their area.

A cell's yield is area × g(u) / Σ g(u), summed over the bins of its sample, where u is a sum of
shifts. For shape g is nominal + u, floored at 0, and for shapeN it is nominal × exp(u).
With autoMCStats, a shape is not renormalised, and the yield is g(u) itself.
"""

from functools import cached_property

import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.model.floors import floor, rounding
from hepfit.model.segments import Segments
from hepfit.model.shifts import Shifts

# A wild trial step must not make an exponential overflow.
LARGEST_EXPONENT = 300.0


class Morphs:
    def __init__(
        self,
        shifts: Shifts,
        channels: Segments,
        nominal: Floats,
        logarithmic: Bools,
        renormalised: Bools,
    ) -> None:
        """`nominal` (B, S, 1) is 0 for the samples that do not morph."""
        self.shifts, self.channels = shifts, channels
        self.nominal, self.logarithmic = nominal, logarithmic
        self.renormalised = renormalised
        self.area = np.where(renormalised, channels.spread(channels.sum(nominal)), 1.0)
        self.rounding = rounding(shifts)

    def at(self, theta: Floats) -> "MorphsAt":
        return MorphsAt(self, theta)

    def heights(self, shift: Floats) -> tuple[Floats, Floats, Floats]:
        """Return g and its two derivatives."""
        floored = floor(self.nominal + shift, self.rounding)
        if not self.logarithmic.any():
            return floored
        exponent = shift.clip(-LARGEST_EXPONENT, LARGEST_EXPONENT)
        scaled = np.maximum(self.nominal, 0.0) * np.exp(exponent)
        value, slope, curvature = (np.where(self.logarithmic, scaled, item) for item in floored)
        return value, slope, curvature


class MorphsAt:
    """The morphs at a batch of θ. `value` is what they add to the nominal yields."""

    def __init__(self, modifier: Morphs, theta: Floats) -> None:
        self.modifier, self.shifts = modifier, modifier.shifts.at(theta)
        self.columns, self.channels = self.shifts.columns, modifier.channels
        height, slope, self.height_curvature = modifier.heights(self.shifts.value)
        total = self.channels.spread(self.channels.sum(height))
        self.inverse = 1 / np.where(modifier.renormalised, total, 1.0)
        self.share, self.share_slope = height * self.inverse, slope * self.inverse
        self.value: Floats = modifier.area * self.share - modifier.nominal

    @cached_property
    def log_slopes(self) -> Floats:
        """The derivatives of ln Σ g, as (R, K, P)."""
        slope = np.where(self.modifier.renormalised, self.share_slope, 0.0)
        odd, *evens = (self.channels.gather(slope, part) for part in self.modifier.shifts.parts)
        for even, h_slope in zip(evens, self.shifts.h_slope, strict=True):
            even *= h_slope.T[:, None]
            odd += even
        return odd

    def jacobian(self, factors: Floats) -> Floats:
        factors = factors * self.modifier.area
        result = self.shifts.jacobian(factors * self.share_slope)
        result -= self.channels.contract(factors * self.share, self.log_slopes)
        return result

    def slopes(self) -> Floats:
        lost = self.share * self.channels.spread(self.log_slopes[0])
        return self.modifier.area * (self.share_slope * self.shifts.slopes() - lost)

    def _centred(self, weight: Floats) -> Floats:
        """Return the weight of a share, given that the others of its sample make way for it."""
        mean = self.channels.spread(self.channels.sum(weight * self.share))
        return (weight - np.where(self.modifier.renormalised, mean, 0.0)) * self.modifier.area

    def pull_back(self, weight: Floats) -> Floats:
        return self.shifts.pull_back(self._centred(weight) * self.share_slope)

    def curvature(self, weight: Floats) -> Floats:
        return self.shifts.curvature(self._centred(weight) * self.share_slope)

    def hessian(self, weight: Floats) -> Floats:
        weight, slopes = self._centred(weight), self.shifts.slopes()
        cross = self.channels.sum(weight * self.share_slope * slopes).T @ self.log_slopes[0]
        flat = slopes.reshape(-1, slopes.shape[-1])
        second: Floats = flat.T @ (
            (weight * self.inverse * self.height_curvature).reshape(-1, 1) * flat
        )
        second -= cross + cross.T
        return second + self.shifts.hessian(weight * self.share_slope)

    def finite_changes(self, weight: Floats, alphas: Floats) -> Floats:
        return self.shifts.finite_changes(self._centred(weight) * self.share_slope, alphas)
