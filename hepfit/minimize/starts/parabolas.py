"""−ln L along parameters in which the rates are quadratic, from one more evaluation for each."""

import numpy as np

from hepfit.arrays import Floats, slices
from hepfit.model.likelihood import Point
from hepfit.workspace.poisson import poisson_deviance

# A bin that is nearly empty is no more telling than one with a single event.
LEAST_VARIANCE = 1.0


class Parabolas:
    """The rates ν + ν₁t + ν₂t², as each of Q parameters alone moves by t of its units."""

    def __init__(self, point: Point, indices: list[int]) -> None:
        self.point, self.now = point, point.theta[indices]
        self.unit = np.maximum(abs(self.now), 1.0)
        steps = np.zeros((len(indices), *point.theta.shape))
        steps[np.arange(len(indices)), indices] = self.unit
        self.first = np.array([point.rates.jacobian.push_forward(step) for step in steps])
        moved, size = np.hstack([*(point.theta + steps)]), point.likelihood.kernel.batch_size
        parts = [moved[:, part] for part in slices(moved.shape[1], size)]
        rates = np.hstack([point.likelihood.rates(part).total for part in parts])
        self.second = np.split(rates, len(indices), axis=1) - self.first - point.rates.total
        # The constraints are taken as parabolas in t.
        slope, curvature = point.penalty_slope.copy(), point.penalty_curvature.copy()
        if joint := point.joint:
            slope[joint.columns] += joint.gradient()
            curvature[joint.columns] += np.einsum("nr,rnp->pr", joint.weight, joint.slopes**2)
        self.slope, self.curvature = slope[indices] * self.unit, curvature[indices] * self.unit**2

    def values(self, which: int, trials: Floats) -> Floats:
        """Return −ln L, less a constant, with one of the parameters at `trials` (n, R)."""
        point, t = self.point, (trials - self.now[which]) / self.unit[which]
        values: Floats = t * (self.slope[which] + t * self.curvature[which] / 2)
        for row, own in enumerate(t.T):
            first, second = self.first[which, :, row, None], self.second[which, :, row, None]
            rates = point.rates.total[:, [row]] + own * (first + own * second)
            counts = np.broadcast_to(point.counts[:, [row]], rates.shape)
            values[:, row] += poisson_deviance(counts, rates)
        return values

    def other_dips(self) -> Floats:
        """Estimate where each parameter's other dip is, as (Q, R), or NaN if it has none.

        With Gaussian bins −ln L rises by at² + bt³ + ct⁴, whose slope has two roots besides 0.
        """
        first, second = self.first, self.second
        weight = 1 / np.maximum(self.point.positive_rates, LEAST_VARIANCE)
        a = ((1 - self.point.ratio) * second + weight * first**2 / 2).sum(axis=1)
        a += self.curvature / 2
        b, c = (weight * first * second).sum(axis=1), (weight * second**2).sum(axis=1) / 2
        # Where the slope is 0 by symmetry, a bound may leave only the upper side.
        side = np.where(b > 0, -1.0, 1.0)
        further = (side * np.sqrt(9 * b**2 - 32 * a * c) - 3 * b) / (8 * c)
        result: Floats = self.now + self.unit * further
        return result
