"""Splines as formulas."""

from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats


class Spline(NamedTuple):
    """A straight line from the first knot, plus a term jump × max(x − knot, 0)^power for each."""

    knots: Floats
    value: float
    slope: float
    jumps: Floats  # at all the knots but the last
    power: int

    def formula(self, x: str) -> str:
        knots = self.knots.tolist()
        terms = [repr(self.value), f"({self.slope!r})*({x}-({knots[0]!r}))"]
        for jump, knot in zip(self.jumps.tolist(), knots[:-1], strict=True):
            terms.append(f"({jump!r})*max({x}-({knot!r}),0.0)^{self.power}")
        return "+".join(terms)

    def at(self, x: float) -> float:
        terms = self.jumps * np.maximum(x - self.knots[:-1], 0.0) ** self.power
        return float(self.value + self.slope * (x - self.knots[0]) + terms.sum())


def linear_spline(knots: Floats, values: Floats) -> Spline:
    slopes = np.diff(values) / np.diff(knots)
    jumps = np.diff(slopes, prepend=slopes[0])
    return Spline(knots, float(values[0]), float(slopes[0]), jumps, power=1)


def cubic_spline(knots: Floats, values: Floats) -> Spline:
    """Return the natural one, whose curvature is 0 at both ends."""
    if len(knots) == 2:
        return linear_spline(knots, values)
    widths = np.diff(knots)
    slopes = np.diff(values) / widths
    matrix = np.diag(2 * (widths[:-1] + widths[1:]))
    matrix += np.diag(widths[1:-1], 1) + np.diag(widths[1:-1], -1)
    curvatures = np.pad(np.linalg.solve(matrix, 6 * np.diff(slopes)), 1)
    jumps = np.diff(np.diff(curvatures) / (6 * widths), prepend=0.0)
    slope = slopes[0] - widths[0] * curvatures[1] / 6
    return Spline(knots, float(values[0]), float(slope), jumps, power=3)
