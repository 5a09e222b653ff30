"""Uncertainties from the profile likelihood, where the parabola of the Hessian will not do."""

import math
from collections.abc import Sequence

import numpy as np

from hepfit.arrays import Floats
from hepfit.inference.best_fit import BestFit
from hepfit.inference.profile import Profile, attempt, knots
from hepfit.inference.ranges import Range, find_ranges
from hepfit.minimize import LOOSE, REFIT, REPORTED, Policy

# The parabola stands for the profile where both give ±1σ to within this share.
AGREEMENT = 0.05


def profiles_of(best: BestFit, indices: Sequence[int]) -> list[Profile]:
    """Return the profiles of some parameters, whose first fits start where the covariance says."""
    if not len(indices):
        return []
    profiles = []
    for index, column in zip(indices, best.covariances(indices).T, strict=True):
        fitter = best.fitter.about(index)
        response = column / column[index] if column[index] > 0 else 0.0
        profiles.append(Profile(fitter, best.model.data, knots(fitter, best.minimum)[0], response))
    return profiles


def ranges_about(
    best: BestFit, profiles: Sequence[Profile], sigmas: float = 1.0, policy: Policy = REPORTED
) -> list[list[Range]]:
    """Return the ranges in which each profile stays below sigmas²."""
    sizes = [float(best.sigma[profile.fitter.index]) for profile in profiles]
    return find_ranges(profiles, sigmas, sizes, policy)


def interval_ends(
    best: BestFit, parameters: Sequence[int], sigmas: float = 1.0, policy: Policy = REPORTED
) -> Floats:
    """Return the outermost values at which each profile reaches `sigmas`, as (2, parameters).

    An end lies at a bound, or where a rate reaches 0, if it meets one first. It is NaN if the
    parameter is undetermined, or the profile never gets there.
    """
    found = np.full((2, len(parameters)), np.nan)
    columns = [column for column, index in enumerate(parameters) if best.sigma[index] > 0]
    profiles = profiles_of(best, [parameters[column] for column in columns])
    for column, ranges in zip(columns, ranges_about(best, profiles, sigmas, policy), strict=True):
        outermost = ranges[0][0], ranges[-1][1]
        found[:, column] = [math.nan if end.error else end.mu for end in outermost]
    return found


def is_parabolic(best: BestFit, profile: Profile) -> bool:
    """Whether the profile reaches 1 where the Hessian says, on each side that no bound ends."""
    fitter, middle = profile.fitter, profile.best
    sigma = float(best.sigma[fitter.index])
    if fitter.turning:
        return False
    values = [mu for mu in (middle.mu - sigma, middle.mu + sigma) if _within(profile, mu)]
    policy = Policy(LOOSE.tolerance, flips=REFIT.flips)
    if values and attempt([(profile, mu) for mu in values], policy):
        return False
    agree = all(abs(abs(profile.root(mu)) - 1) < AGREEMENT for mu in values)
    return agree and profile.best is middle


def poi_uncertainty(best: BestFit) -> float:
    """Return the POI's standard deviation, or the longer side of its interval if that differs."""
    index = best.fitter.index
    sigma = float(best.sigma[index])
    if not sigma > 0 or is_parabolic(best, profiles_of(best, [index])[0]):
        return sigma
    longer = float(np.fmax.reduce(abs(interval_ends(best, [index])[:, 0] - best.theta[index])))
    return sigma if math.isnan(longer) else longer


def _within(profile: Profile, mu: float) -> bool:
    return profile.fitter.lowest <= mu <= profile.fitter.highest
