"""Combine's RooSpline1D as a formula."""

import numpy as np

from hepfit.arrays import Floats


def linear_spline(x: str, knots: Floats, values: Floats) -> str:
    """Write straight lines between the knots as a sum of their changes of slope."""
    slopes = np.diff(values) / np.diff(knots)
    return _truncated_powers(x, knots, values[0], slopes[0], np.diff(slopes), knots[1:-1], power=1)


def cubic_spline(x: str, knots: Floats, values: Floats) -> str:
    """Write the natural cubic spline as a sum of the jumps of its third derivative."""
    widths = np.diff(knots)
    slopes = np.diff(values) / widths
    matrix = np.diag(2 * (widths[:-1] + widths[1:]))
    matrix += np.diag(widths[1:-1], 1) + np.diag(widths[1:-1], -1)
    curvatures = np.pad(np.linalg.solve(matrix, 6 * np.diff(slopes)), 1)
    jumps = np.diff(np.diff(curvatures) / (6 * widths), prepend=0.0)
    slope = slopes[0] - widths[0] * curvatures[1] / 6
    return _truncated_powers(x, knots, values[0], slope, jumps, knots[:-1], power=3)


def _truncated_powers(
    x: str, knots: Floats, value: float, slope: float, jumps: Floats, at: Floats, power: int
) -> str:
    terms = [repr(float(value)), f"({float(slope)!r})*({x}-({float(knots[0])!r}))"]
    for jump, knot in zip(jumps.tolist(), at.tolist(), strict=True):
        terms.append(f"({jump!r})*max({x}-({knot!r}),0.0)^{power}")
    return "+".join(terms)
