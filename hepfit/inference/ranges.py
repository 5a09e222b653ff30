"""The ranges of a parameter in which −2 ln λ stays below a level."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import pairwise

import numpy as np

from hepfit.arrays import Bools, Floats, slices
from hepfit.inference.crossings import Crossing, solve
from hepfit.inference.profile import Profile, knots
from hepfit.inference.scale import rough_uncertainty, telling_values
from hepfit.minimize import DISTINCT, REFIT, REPORTED, SURVEY, Minima, Policy

# The searches for the lower and the upper end of a range.
Range = tuple[Crossing, Crossing]

# Values at which the rates exceed the data this many times are not worth a fit.
ABSURD = 1e4
# Each round of a survey cuts every doubtful gap into this many pieces: 1e-7 of it in the end.
PIECES, ROUNDS = 4, 12
# A gap with one crossing in it may hide three, so it counts as doubtful in the first rounds.
FIRST_ROUNDS = 2
# Once a gap is small, the profile is taken to be at most this many times as steep as at its ends.
STEEPEST = 4
# A crossing between two fits within this of the level in −ln L is left to the root finder.
CLOSE = 0.2
# A quick fit within this of the level in −ln L is redone with care; one that failed, within this.
MARGIN, MARGIN_OF_FAILURE = 10, 100
# This many events are added to the data before rates are called absurd, since they may be none.
SPARE_EVENTS = 10
# A fit that is already known may correct a guess by a factor within this range.
TRUSTED = 0.3, 3.0


def find_ranges(
    profiles: Sequence[Profile],
    sigmas: float,
    uncertainties: Sequence[float],
    policy: Policy = REPORTED,
    *,
    every: bool = True,
) -> list[list[Range]]:
    """Return each profile's ranges in which −2 ln λ < sigmas². Only a formula makes several.

    The `uncertainties` say roughly how far to look. Unless `every` range is wanted, that of the
    best fit is the only one.
    """
    if profiles and len(profiles) > (most := profiles[0].fitter.batch_rows // 2):
        found = []
        for part in slices(len(profiles), most):
            found += find_ranges(profiles[part], sigmas, uncertainties[part], policy, every=every)
        return found
    while True:
        searches = [
            _surveyed(profile, sigmas)
            if every and profile.fitter.in_formula
            else _around(profile, sigmas, size)
            for profile, size in zip(profiles, uncertainties, strict=True)
        ]
        bests = [profile.best for profile in profiles]
        crossings = [end for own in searches for pair in own for end in pair]
        for crossing in crossings:
            crossing.reported = len(profiles) == 1 and policy is REPORTED
        solve(crossings, policy)
        if all(profile.best is best for profile, best in zip(profiles, bests, strict=True)):
            return searches


def ranges_of(profile: Profile, sigmas: float) -> list[Range]:
    """Return the ranges of a single profile."""
    size = rough_uncertainty(profile.fitter, profile.best.theta, profile.data)
    return find_ranges([profile], sigmas, [size])[0]


def allowed_ranges(profile: Profile, sigmas: float) -> list[tuple[float, float]]:
    """Return the ends of every range, and raise if one has none."""
    return [(lower.found(), upper.found()) for lower, upper in ranges_of(profile, sigmas)]


def ends(profile: Profile, sigmas: float) -> tuple[float, float]:
    """Return the outermost values at which −2 ln λ reaches sigmas², or the bounds."""
    allowed = allowed_ranges(profile, sigmas)
    return allowed[0][0], allowed[-1][1]


def step_to_level(profile: Profile, mu: float, sigmas: float) -> float:
    """Return Newton's step outward from the fit at `mu`, or NaN if the profile does not rise."""
    root = profile.root(mu)
    slope = profile.root(mu, shift=1.0) - root
    return (sigmas - abs(root)) / slope if slope > 0 else math.nan


def _end(profile: Profile, sigmas: float, inside: float, guess: float, bound: float) -> Crossing:
    name = f"interval's {'upper' if guess > 0 else 'lower'} end"
    return Crossing(name, [profile], lambda root: abs(root) / sigmas - 1, inside, guess, bound)


def _around(profile: Profile, sigmas: float, uncertainty: float) -> list[Range]:
    """Search outward from the best fit."""
    fitter, best = profile.fitter, profile.best.mu

    def end(guess: float, bound: float) -> Crossing:
        if best + guess in profile.knots:
            stretch = 1 + step_to_level(profile, best + guess, sigmas) / abs(guess)
            if TRUSTED[0] < stretch < TRUSTED[1]:
                guess *= stretch
        return _end(profile, sigmas, best, guess, bound)

    return [(end(-sigmas * uncertainty, fitter.lowest), end(sigmas * uncertainty, fitter.highest))]


def _surveyed(profile: Profile, sigmas: float) -> list[Range]:
    """Survey all of μ, and search outward from the ends of each run of allowed values."""
    fitter = profile.fitter
    survey = _survey(profile, sigmas)
    mu, level = survey.theta[fitter.index].tolist(), (profile.best.value + sigmas**2) / 2
    for knot in knots(fitter, survey.take(np.flatnonzero(survey.value < level + MARGIN))):
        profile.knots.setdefault(knot.mu, knot)

    def end(inside: int, side: int, bound: float) -> Crossing:
        if 0 <= inside + side < len(mu):
            guess = (mu[inside + side] - mu[inside]) / 2
        else:  # the survey ends here, at the bound or where the rates become absurd
            guess = side * (abs(mu[inside]) + 1)
        return _end(profile, sigmas, mu[inside], guess, bound)

    changes = np.flatnonzero(np.diff(survey.value < level, prepend=False, append=False)).tolist()
    runs = list(pairwise(changes))[::2]
    # A search may run as far as the next range, but must not pass it.
    limits = [(mu[left[1]], mu[right[0] - 1]) for left, right in pairwise(runs)]
    lowest = [fitter.lowest, *(before for before, _ in limits)]
    highest = [*(after for _, after in limits), fitter.highest]
    return [
        (end(first, -1, lower), end(stop - 1, 1, upper))
        for (first, stop), lower, upper in zip(runs, lowest, highest, strict=True)
    ]


def _survey(profile: Profile, sigmas: float) -> Minima:
    """Fit at values of μ of every size, and then wherever a range may hide between them."""
    fitter, best = profile.fitter, profile.best
    values, rates = telling_values(fitter, best.theta)
    values = values[~(abs(rates).sum(axis=0) > ABSURD * (profile.data.counts.sum() + SPARE_EVENTS))]
    level = (best.value + sigmas**2) / 2
    survey = _fitted(profile, best.theta[:, None], values, level)
    for count in range(ROUNDS):
        mu, inside = survey.theta[fitter.index], survey.value < level
        doubtful = _may_turn(survey, fitter.index, inside)
        if count < FIRST_ROUNDS:
            doubtful |= inside[:-1] != inside[1:]
        else:
            doubtful &= ~_settled(survey, fitter.index, level)
        if not len(gaps := doubtful.nonzero()[0]):
            break
        values = np.linspace(mu[gaps], mu[gaps + 1], PIECES + 1)[1:-1].ravel()
        lower = np.where(survey.value[gaps] < survey.value[gaps + 1], gaps, gaps + 1)
        starts = np.tile(survey.theta[:, lower], PIECES - 1)
        survey = Minima.join([survey, _fitted(profile, starts, values, level)])
        survey = survey.take(survey.theta[fitter.index].argsort())
    if survey.value.min() < best.value / 2 - DISTINCT:
        profile.add(knots(fitter, survey.take([survey.value.argmin()]))[0])
        return _survey(profile, sigmas)
    return survey


def _fitted(profile: Profile, starts: Floats, values: Floats, level: float) -> Minima:
    """Fit at each value, with care only near the level. Where no rates are valid it is ∞."""
    fitter = profile.fitter
    minima = fitter.minimizer.minimize(fitter.fits(profile.data, starts, values), SURVEY)
    margin = np.where(minima.converged, MARGIN, MARGIN_OF_FAILURE)
    if len(near := (minima.value < level + margin).nonzero()[0]):
        careful = replace(REFIT, flips=REPORTED.flips)
        minima.put(near, fitter.minimizer.minimize(minima.take(near).restart(), careful))
        fitter.checked(minima.take(near[minima.value[near] >= level]))
    minima.theta[fitter.index] = values
    return replace(minima, value=np.where(np.isnan(minima.value), np.inf, minima.value))


def _settled(survey: Minima, index: int, level: float) -> Bools:
    """Find the gaps that hold one plain crossing, or lie too far from the level to hold any."""
    slopes, distances = abs(survey.gradient[index]), abs(survey.value - level)
    most_change = STEEPEST * np.maximum(slopes[:-1], slopes[1:]) * np.diff(survey.theta[index])
    nearer, farther = np.sort([distances[:-1], distances[1:]], axis=0)
    crosses = np.diff(survey.value < level)
    result: Bools = np.isfinite(farther) & np.where(crosses, farther < CLOSE, most_change < nearer)
    return result


def _may_turn(survey: Minima, index: int, inside: Bools) -> Bools:
    """Find the gaps in which the profile may dip below the level, or peak above it."""
    finite, rising = np.isfinite(survey.value), survey.gradient[index] > 0
    # Outside, the curve may dip in a gap if it falls into it from both sides; inside, peak.
    from_left = ~finite[:-1] | (rising[:-1] == inside[:-1])
    from_right = ~finite[1:] | (rising[1:] != inside[1:])
    result: Bools = from_left & from_right & (finite[:-1] | finite[1:])
    return result
