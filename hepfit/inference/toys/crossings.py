"""Find where a p-value from toys falls below 1 − CL for the last time."""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np

from hepfit.arrays import Floats
from hepfit.inference.toys.tails import SMALLEST, Estimate

# Whole counts make a p-value jump, so a crossing is bracketed by so many halvings.
HALVINGS = 5
# An island of accepted μ is sought at so many points between two nodes,
ISLAND_STEPS = 12
# wherever the p-value is above this share of 1 − CL.
ISLAND_DEPTH = 0.25


class End(NamedTuple):
    """The last μ that is accepted."""

    mu: float
    error: float = 0.0  # ∞ where the toys say nothing of the next μ
    doubt: float = 0.0  # what more toys would not reduce, as from the fits that failed
    none_accepted: bool = False  # then `mu` is the first that was tested
    last_p_value: float = 0.0  # at the outermost μ, which is the end if that is accepted

    @property
    def uncertainty(self) -> float:
        return math.hypot(self.error, self.doubt)


def outermost(
    curve: Mapping[float, Estimate],
    alpha: float,
    between: Callable[[float], Estimate] | None,
    islands: bool = False,
) -> End:
    """Return the end of a `curve`, whose μ run outwards. `between` tests any other μ.

    Its uncertainty is how far it moves when the whole curve moves by its own. An island that is
    nearly accepted thus makes it large.
    """
    points = list(curve.items())
    if between and islands:
        points = _with_islands(points, alpha, between)
    for _ in range(HALVINGS if between else 0):
        last = _last_accepted(points, alpha)
        if between and 0 <= last < len(points) - 1:
            middle = (points[last][0] + points[last + 1][0]) / 2
            points.insert(last + 1, (middle, between(middle)))
    last, final = _last_accepted(points, alpha), points[-1][1].value
    if last + 1 < len(points) and math.isnan(points[last + 1][1].value):
        return End(points[max(last, 0)][0], math.inf)
    mus, values, errors, doubts = np.array([(mu, *p[:3]) for mu, p in points if p.value >= 0]).T

    def moved(relative: Floats) -> float:
        """Return the half-width of the crossings of the curve, moved up and down."""
        up, down = (_crossing(mus, np.log(values) + sign * relative, alpha) for sign in (1, -1))
        return abs(up - down) / 2

    # A rough estimate of a tiny p-value is no reason to think that it may be large.
    errors, doubts = np.log1p(errors / values), np.log1p(doubts / values)
    error = max(moved(errors), moved(2 * errors) / 2)
    if 0 <= last < len(points) - 1 and between:
        error = math.hypot(error, (points[last + 1][0] - points[last][0]) / math.sqrt(12))
    mu = _crossing(mus, np.log(values), alpha)
    return End(mu, error, moved(doubts), last < 0, 0.0 if math.isnan(final) else final)


def _last_accepted(points: list[tuple[float, Estimate]], alpha: float) -> int:
    return max((index for index, (_, p) in enumerate(points) if p.value > alpha), default=-1)


def _with_islands(
    points: list[tuple[float, Estimate]], alpha: float, between: Callable[[float], Estimate]
) -> list[tuple[float, Estimate]]:
    """Add points from the last one that is surely accepted, as far as an island could lie."""
    sure = [index for index, (_, p) in enumerate(points) if p.value - 2 * p.error > alpha]
    first = max(sure, default=0)
    denser = points[: first + 1]
    for (inner, p), (outer, next_p) in zip(points[first:], points[first + 1 :], strict=False):
        if max(p.value, next_p.value) > ISLAND_DEPTH * alpha:
            steps = np.linspace(inner, outer, ISLAND_STEPS + 1)[1:-1].tolist()
            denser += [(mu, between(mu)) for mu in steps]
        denser.append((outer, next_p))
    return denser


def _crossing(mus: Floats, log_p: Floats, alpha: float) -> float:
    """Return the last crossing, interpolating √(−2 ln p), which is nearly linear in μ."""
    heights = np.sqrt(-2 * log_p.clip(math.log(SMALLEST), 0.0)) - math.sqrt(-2 * math.log(alpha))
    if not len(accepted := (heights < 0).nonzero()[0]):
        return float(mus[0])
    if (last := accepted[-1]) == len(mus) - 1:
        return float(mus[-1])
    return float(np.interp(0.0, heights[last : last + 2], mus[last : last + 2]))
