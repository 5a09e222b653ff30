"""Inference on a POI that acts through a formula, where the rates need not rise with it."""

from __future__ import annotations

from dataclasses import replace
from itertools import pairwise
from typing import TYPE_CHECKING

import numpy as np

from hepfit.arrays import Bools, Floats
from hepfit.errors import ComputationError
from hepfit.inference.profile import Profile, knots
from hepfit.minimize import DISTINCT, REFIT, SURVEY, Minima
from hepfit.minimize.turns import trial_values
from hepfit.model.rates import Rates

if TYPE_CHECKING:
    from hepfit.inference.fitter import Fitter

# Values at which the rates exceed the data this many times are not worth a fit.
ABSURD = 1e4
# Each round cuts every open gap into this many pieces, which makes 1e-7 of it in the end.
PIECES, ROUNDS = 4, 12


def _distances(fitter: Fitter, theta: Floats) -> tuple[Floats, Floats, Floats]:
    """Move μ alone. Return its values, the Poisson widths that the rates move, and their sum."""
    values = np.unique(trial_values(theta[[fitter.index]], *fitter.bounds[:, fitter.index]))
    points = theta[:, None].repeat(len(values) + 1, axis=1)
    points[fitter.index, 1:] = values
    with np.errstate(all="ignore"):
        rates = Rates(fitter.model.likelihood.kernel, points).total
        roots = 2 * np.sign(rates) * np.sqrt(abs(rates))
        distances = np.linalg.norm(roots[:, 1:] - roots[:, :1], axis=0)
        return values, distances, abs(rates[:, 1:]).sum(axis=0)


def reach(fitter: Fitter, theta: Floats) -> float:
    """Return how far μ must go to move the rates by a Poisson width. Its slope may be 0 or ∞."""
    values, distances, _ = _distances(fitter, theta)
    needed = min(1.0, float(np.nanmax(distances)) / 2)
    if not needed > 0:
        raise ComputationError(f"no rate depends on {fitter.name}; check its formulas")
    return float(abs(values - theta[fitter.index])[distances >= needed].min())


def check_rising(fitter: Fitter, theta: Floats) -> None:
    """Refuse a method that finds one limit or range, if rates come back as μ goes further."""
    values, distances, _ = _distances(fitter, theta)
    here = theta[fitter.index]
    for side in (distances[values >= here], distances[values <= here][::-1]):
        if (np.fmax.accumulate(side) - side > 0.5).any():
            raise ComputationError(
                f"the yields rise and fall with {fitter.name}, so one limit or range cannot "
                "describe what is allowed; `hepfit interval` with its default method gives every "
                "range, at any --cl"
            )


def allowed_ranges(profile: Profile, sigmas: float) -> list[tuple[float, float]]:
    """Return every range in which −2 ln λ is below sigmas², by refining a survey of all of μ."""
    fitter, best = profile.fitter, profile.best
    values, _, sizes = _distances(fitter, best.theta)
    values = values[~(sizes > ABSURD * (profile.data.counts.sum() + 10))]
    level = (best.value + sigmas**2) / 2
    survey = _fitted(profile, best.theta[:, None], values, level)
    for _ in range(ROUNDS):
        mu = survey.theta[fitter.index]
        gaps = _open_gaps(survey, fitter.index, level).nonzero()[0]
        if not len(gaps):
            break
        values = np.linspace(mu[gaps], mu[gaps + 1], PIECES + 1)[1:-1].ravel()
        lower = np.where(survey.value[gaps] < survey.value[gaps + 1], gaps, gaps + 1)
        starts = np.tile(survey.theta[:, lower], PIECES - 1)
        survey = Minima.join([survey, _fitted(profile, starts, values, level)])
        survey = survey.take(survey.theta[fitter.index].argsort())
    if survey.value.min() < best.value / 2 - DISTINCT:
        profile.add(knots(fitter, survey.take([survey.value.argmin()]))[0])
        return allowed_ranges(profile, sigmas)
    return _ranges(fitter, survey.theta[fitter.index], survey.value < level)


def _fitted(profile: Profile, starts: Floats, values: Floats, level: float) -> Minima:
    """Fit at each value, with care only near the level. Where no rates are valid it is ∞."""
    fitter = profile.fitter
    fits, minimizer = fitter.fits(profile.data, starts, values), fitter.minimizer
    minima = minimizer.minimize(fits, SURVEY)
    margin = np.where(minima.converged, 10, 100)
    if len(near := (minima.value < level + margin).nonzero()[0]):
        minima.put(near, minimizer.minimize(minima.take(near).restart(), replace(REFIT, flips=6)))
        fitter.checked(minima.take(near[minima.value[near] >= level]))
    minima.theta[fitter.index] = values
    return replace(minima, value=np.where(np.isnan(minima.value), np.inf, minima.value))


def _open_gaps(survey: Minima, index: int, level: float) -> Bools:
    """Find the neighbours with a crossing between them, or a dip or a peak that may hide two."""
    inside, finite = survey.value < level, np.isfinite(survey.value)
    rising = survey.gradient[index] > 0
    crossing = inside[:-1] != inside[1:]
    # Outside, the curve may dip in a gap if it falls into it from both sides; inside, peak.
    from_left = ~finite[:-1] | (rising[:-1] == inside[:-1])
    from_right = ~finite[1:] | (rising[1:] != inside[1:])
    result: Bools = crossing | (from_left & from_right & (finite[:-1] | finite[1:]))
    return result


def _ranges(fitter: Fitter, mu: Floats, inside: Bools) -> list[tuple[float, float]]:
    for end, bound in ((0, fitter.lowest), (-1, fitter.highest)):
        if inside[end] and mu[end] != bound:
            raise ComputationError(
                f"the interval has no end: the data still allow {fitter.name} = {mu[end]:.3g}; "
                "give it --bounds, or fix a parameter that can absorb its effect"
            )
    ends = np.flatnonzero(np.diff(inside, prepend=False, append=False)).tolist()
    return [(float(mu[start]), float(mu[stop - 1])) for start, stop in list(pairwise(ends))[::2]]
