"""The further pieces of an interval, which the fits of other quantities reveal.

Only a coupling is surveyed for all its ranges. But a second minimum in a coupling may lie at other
values of a strength or of a formula too, and a ratio comes back from infinity with the other sign.
"""

import math
from collections.abc import Sequence

import numpy as np

from hepfit.arrays import Floats
from hepfit.inference.crossings import Crossing, solve
from hepfit.inference.profile import Knot, Profile
from hepfit.inference.ranges import Range
from hepfit.minimize import REFIT
from hepfit.results.measurements import Ends

# The fits at the ends of intervals miss their level by less than this share of it.
LEVEL_PRECISION = 1e-3
# A point lies outside a range if it is further from it than this share of the uncertainty.
OUTSIDE = 0.02


def ends_of(ranges: list[Range]) -> Ends:
    return [(low.answer, up.answer) for low, up in ranges]


def allowed_points(profiles: Sequence[Profile], sigmas: float) -> Floats:
    """Return the fits of some profiles in which −2 ln λ ≤ sigmas², as (parameters, fits)."""
    level = sigmas**2 * (1 + LEVEL_PRECISION)
    allowed = [
        knot.theta for own in profiles for mu, knot in own.knots.items() if own.ratio(mu) <= level
    ]
    return np.column_stack(allowed)


def with_islands(profile: Profile, ends: Ends, points: Floats, sigmas: float, scale: float) -> Ends:
    """Add a range about each of the allowed `points` that the known `ends` leave out."""
    pieces = [(_or(low, -math.inf), _or(high, math.inf)) for low, high in ends]
    margin = OUTSIDE * scale
    for theta in points.T:
        mu = float(theta[profile.fitter.index])
        if not any(low - margin <= mu <= high + margin for low, high in pieces):
            pieces = _joined([*pieces, _island(profile, theta, pieces, sigmas, scale)])
    return [
        (None if low == -math.inf else low, None if up == math.inf else up) for low, up in pieces
    ]


def _island(
    profile: Profile, theta: Floats, pieces: list[tuple[float, float]], sigmas: float, scale: float
) -> tuple[float, float]:
    """Search both ways from an allowed point, at most as far as the neighbouring `pieces`."""
    fitter, mu = profile.fitter, float(theta[profile.fitter.index])
    branch = Profile(fitter, profile.data, profile.best)
    branch.knots = {mu: Knot(mu, profile.best.value + sigmas**2, 0.0, theta)}
    below = max((high for _, high in pieces if high < mu), default=fitter.lowest)
    above = min((low for low, _ in pieces if low > mu), default=fitter.highest)
    lower, upper = (
        Crossing("interval's end", [branch], lambda root: abs(root) / sigmas - 1, mu, guess, bound)
        for guess, bound in ((-scale, below), (scale, above))
    )
    solve([lower, upper], REFIT)
    return below if lower.error else lower.mu, above if upper.error else upper.mu


def _joined(pieces: list[tuple[float, float]]) -> list[tuple[float, float]]:
    joined: list[tuple[float, float]] = []
    for low, high in sorted(pieces):
        if joined and low <= joined[-1][1]:
            low = joined.pop()[0]
        joined.append((low, high))
    return joined


def _or(end: float | None, otherwise: float) -> float:
    return otherwise if end is None else end
