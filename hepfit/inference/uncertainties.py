"""Uncertainties from the profile likelihood, where the parabola of the Hessian will not do."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple, Self

import numpy as np

from hepfit.arrays import Bools, Floats, Ints
from hepfit.inference.best_fit import BestFit
from hepfit.inference.profile import Profile, attempt, knots
from hepfit.inference.ranges import Range, find_ranges
from hepfit.minimize import LOOSE, REFIT, REPORTED, Policy
from hepfit.model.chords import Chords

# The parabola stands for the profile where both give ±1σ to within this share.
AGREEMENT = 0.05
# An uncertainty is quoted to three digits. Its fits get the whole search, but no MIGRAD.
QUOTED = replace(REPORTED, tolerance=REFIT.tolerance)


class Width(NamedTuple):
    """A parameter's uncertainty by the Hessian, and by the interval in which −2 ln λ < 1."""

    parabola: float
    finite: float  # the mean of the interval's sides; NaN if it has no end
    below: float  # the sides; NaN where there is no end
    above: float

    @classmethod
    def of(cls, profile: Profile, ranges: list[Range], parabola: float) -> Self:
        """Measure the range that holds the best fit."""
        middle = profile.best.mu
        ends = next((pair for pair in ranges if pair[1].mu >= middle), ranges[-1])
        below, above = (math.nan if end.error else abs(end.mu - middle) for end in ends)
        # A side that a bound cuts short says only that the uncertainty is no smaller.
        cut = any(end.at_bound for end in ends)
        finite = np.maximum(below, above) if cut else (below + above) / 2
        return cls(parabola, float(finite), below, above)

    @property
    def sigma(self) -> float:
        """The parabola's standard deviation, or the interval's where the two disagree."""
        disagree = abs(self.finite - self.parabola) > AGREEMENT * self.parabola
        return self.finite if disagree else self.parabola

    @property
    def errors(self) -> tuple[float, float] | None:
        """The signed sides, if both exist and either is not the parabola's."""
        sides = np.array([self.below, self.above])
        differ = abs(sides - self.parabola).max() > AGREEMENT * self.parabola
        return (-self.below, self.above) if differ else None


def profiles_of(best: BestFit, indices: Sequence[int]) -> list[Profile]:
    """Return the profiles of some parameters, whose first fits start where the covariance says."""
    if not len(indices):
        return []
    profiles = []
    for index, column in zip(indices, best.covariances(indices).T, strict=True):
        fitter = best.fitter.about(index)
        response = column / column[index] if column[index] > 0 else 0.0
        profiles.append(Profile(fitter, best.model.data, knots(fitter, best.minimum)[0], response))
    best.profiles += profiles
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
    if fitter.in_formula:
        return False
    values = [mu for mu in (middle.mu - sigma, middle.mu + sigma) if _within(profile, mu)]
    policy = Policy(LOOSE.tolerance, flips=REFIT.flips)
    if values and attempt([(profile, mu) for mu in values], policy):
        return False
    agree = all(abs(abs(profile.root(mu)) - 1) < AGREEMENT for mu in values)
    return agree and profile.best is middle


def poi_width(best: BestFit) -> Width:
    """Return the width of the POI, which the data must determine."""
    index = best.fitter.index
    if best.fitter.is_large and (width := parabolic_width(best, profiles_of(best, [index])[0])):
        return width
    return _widths(best, [index], QUOTED)[0]


def parabolic_width(best: BestFit, profile: Profile) -> Width | None:
    """Return the Hessian's width, if no bound is near and two fits bear it out."""
    middle, sigma = profile.best.mu, float(best.sigma[profile.fitter.index])
    inside = sigma > 0 and _within(profile, middle - sigma) and _within(profile, middle + sigma)
    return Width(sigma, sigma, sigma, sigma) if inside and is_parabolic(best, profile) else None


def uncertainties(best: BestFit) -> Floats:
    """Return each parameter's standard deviation: the Hessian's, or `Width.sigma` if in doubt.

    Those of single bins are not in doubt, since the rates are straight lines in them.
    """
    kernel, sigma = best.model.likelihood.kernel, best.sigma.copy()
    shared = np.flatnonzero((_suspect(best) & (best.sigma > 0))[: kernel.shared])
    if doubtful := shared[~_is_quadratic(best, shared)].tolist():
        sigma[doubtful] = [width.sigma for width in _widths(best, doubtful, REFIT)]
    return sigma


def _suspect(best: BestFit) -> Bools:
    """Return the parameters to test: in a large model, only those that give cause."""
    if not best.fitter.is_large:
        return np.ones(len(best.sigma), dtype=bool)
    model, steps, bounds = best.model, np.nan_to_num(best.sigma), best.fitter.bounds[..., 0]
    gaussian = np.array([item.constraint == "gaussian" for item in model.parameters])
    lopsided = Chords.of(model.likelihood.kernel, best.theta, steps, bounds).uneven(steps)
    # The rates' own curvature changes within a step, so it must be a small part of the Hessian.
    point = best.curvature.point
    curved = abs(point.rates.curvature(1 - point.ratio)[:, 0]) * steps**2 > AGREEMENT
    bounded = abs(bounds - best.theta).min(axis=0) < steps
    return np.asarray(~gaussian | lopsided | curved | bounded)


def _widths(best: BestFit, indices: Sequence[int], policy: Policy) -> list[Width]:
    profiles = profiles_of(best, indices)
    ranges = ranges_about(best, profiles, 1.0, policy)
    return list(map(Width.of, profiles, ranges, best.sigma[indices].tolist()))


def _is_quadratic(best: BestFit, indices: Ints) -> Bools:
    """Say, without a fit, whether −2 ln L rises by 1 where the covariance puts ±1σ of each."""
    likelihood, result = best.model.likelihood, np.zeros(len(indices), dtype=bool)
    for first in range(0, len(indices), likelihood.kernel.batch_size):
        part = slice(first, first + likelihood.kernel.batch_size)
        steps = best.covariances(indices[part]) / best.sigma[indices[part]]
        sides = []
        for sign in (1, -1):
            theta = (best.minimum.theta + sign * steps).clip(*best.fitter.bounds)
            with np.errstate(all="ignore"):  # a step may leave the likelihood's domain
                rise = likelihood.at(theta, best.model.data).value - best.minimum.value
                sides.append((2 * rise) ** -0.5)
        result[part] = abs(np.mean(sides, axis=0) - 1) < AGREEMENT / 2
    return result


def _within(profile: Profile, mu: float) -> bool:
    return profile.fitter.lowest <= mu <= profile.fitter.highest
