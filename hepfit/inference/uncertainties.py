"""Uncertainties from the profile likelihood, where the parabola of the Hessian will not do."""

import math
from collections.abc import Sequence
from dataclasses import replace
from itertools import compress
from typing import NamedTuple, Self

import numpy as np

from hepfit.arrays import Bools, Floats, Ints, slices
from hepfit.inference.best_fit import BestFit
from hepfit.inference.profile import Profile, attempt, knots
from hepfit.inference.ranges import Range, find_ranges, step_to_level
from hepfit.minimize import LOOSE, REFIT, REPORTED, Policy
from hepfit.model.auxiliary import prior_widths
from hepfit.model.chords import Chords

# The parabola stands for the profile where both give ±1σ to within this share.
AGREEMENT = 0.05
# An uncertainty is quoted to three digits, and this tolerance leaves it five.
WIDTHS = replace(REFIT, tolerance=1e-5)
# That of a POI gets the whole search, but for the distant starts that the best fit has had.
QUOTED = replace(REPORTED, tolerance=WIDTHS.tolerance, distant_starts=False)
# The fits that test a parabola.
PARABOLA_TEST = replace(LOOSE, flips=REFIT.flips)
# With no more shared parameters than this, those fits are so cheap that every parameter gets them.
# Only a fit sees how the others give way, as by leaving a bound or by a one-sided variation.
FEW_PARAMETERS = 40


class Width(NamedTuple):
    """A parameter's uncertainty by the Hessian, and by the interval in which −2 ln λ < 1."""

    parabola: float
    finite: float  # the mean of the interval's sides; NaN if it has no end
    below: float  # the sides; NaN where there is no end
    above: float

    @classmethod
    def of(cls, profile: Profile, ranges: list[Range], parabola: float) -> Self:
        """Measure the range that holds the best fit."""
        middle, ends = profile.best.mu, own_range(profile, ranges)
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
        """The signed sides, if both exist and either is not the parabola's.

        A fit on a bound has only one, as its parabola does.
        """
        sides = np.array([self.below, self.above])
        differ = abs(sides[sides != 0] - self.parabola).max(initial=0) > AGREEMENT * self.parabola
        return (0.0 - self.below, self.above) if differ else None


def own_range(profile: Profile, ranges: list[Range]) -> Range:
    """Return the range that holds the best fit."""
    return next((pair for pair in ranges if pair[1].mu >= profile.best.mu), ranges[-1])


def profiles_of(best: BestFit, indices: Sequence[int]) -> list[Profile]:
    """Return the profiles of some parameters, whose first fits start where the covariance says."""
    if not len(indices):
        return []
    profiles = []
    for index, column in zip(indices, best.covariances(indices).T, strict=True):
        fitter = best.nearby(index).within(best.bounds_holding(np.array([[index]])))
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


def interval_ends(best: BestFit, parameters: Sequence[int], sigmas: float = 1.0) -> Floats:
    """Return the outermost values at which each profile reaches `sigmas`, as (2, parameters).

    An end lies at a bound, or where a rate reaches 0, if it meets one first. It is NaN if the
    parameter is undetermined, or the profile never gets there.
    """
    found = np.full((2, len(parameters)), np.nan)
    columns = [column for column, index in enumerate(parameters) if best.sigma[index] > 0]
    profiles = profiles_of(best, [parameters[column] for column in columns])
    for column, ranges in zip(columns, ranges_about(best, profiles, sigmas, QUOTED), strict=True):
        outermost = ranges[0][0], ranges[-1][1]
        found[:, column] = [math.nan if end.error else end.mu for end in outermost]
    return found


def poi_width(best: BestFit, *, exact: bool = False) -> Width:
    """Return the width of the POI, which the data must determine.

    Unless it is to be `exact`, the parabola's sides stand wherever two fits bear them out.
    """
    profile, sigma = profiles_of(best, [best.fitter.index])[0], float(best.sigma[best.fitter.index])
    if (parabolic := parabolic_width(best, profile)) and not exact:
        return parabolic
    # A formula's profile that is no parabola may hide a lower minimum, which its survey finds.
    ranges = find_ranges([profile], 1.0, [sigma], QUOTED, every=parabolic is None)
    return Width.of(profile, ranges[0], sigma)


def parabolic_width(best: BestFit, profile: Profile) -> Width | None:
    """Return the Hessian's width, cut at the bounds, if two fits bear it out."""
    expected, found = _sides(best, [profile])
    sigma = float(best.sigma[profile.fitter.index])
    miss = abs(found - expected).max() / sigma
    if not miss + miss**2 < AGREEMENT:
        return None
    return Width(sigma, float(expected.max()), *expected[:, 0].tolist())


def uncertainties(best: BestFit) -> Floats:
    """Return each parameter's standard deviation: the Hessian's, or `Width.sigma` if in doubt.

    Each test is dearer than the last, and gets only those that the last has left in doubt. Those
    of single bins never are, since the rates are straight lines in them.
    """
    kernel, sigma = best.model.likelihood.kernel, best.sigma.copy()
    indices = np.flatnonzero((_suspect(best) & (best.sigma > 0))[: kernel.shared])
    if kernel.shared > FEW_PARAMETERS:
        indices = indices[~_is_quadratic(best, indices)]
    if not len(indices):
        return sigma
    profiles = profiles_of(best, indices.tolist())
    expected, found = _sides(best, profiles) / sigma[indices]
    is_cut = expected.min(axis=0) < 1  # by a bound
    finite = np.where(is_cut, found.max(axis=0), found.mean(axis=0))
    doubtful = ~(abs(finite - 1) + abs(found - expected).max(axis=0) ** 2 < AGREEMENT)
    profiles, parabolas = list(compress(profiles, doubtful)), sigma[indices[doubtful]].tolist()
    ranges = find_ranges(profiles, 1.0, parabolas, WIDTHS, every=False)
    sigma[indices[doubtful]] = [item.sigma for item in map(Width.of, profiles, ranges, parabolas)]
    return sigma


def _sides(best: BestFit, profiles: Sequence[Profile]) -> Floats:
    """Return the sides of each interval by the parabola and by fits, as (2, 2, profiles).

    The latter come from one Newton step, whose error is about its square in units of σ. They are
    NaN where a fit fails, or finds the profile falling.
    """
    sides, requests = np.full((2, 2, len(profiles)), np.nan), {}
    middles = [profile.best for profile in profiles]
    for column, profile in enumerate(profiles):
        fitter, middle = profile.fitter, profile.best.mu
        sigma = float(best.sigma[fitter.index])
        if not sigma > 0:
            continue
        ends = max(middle - sigma, fitter.lowest), min(middle + sigma, fitter.highest)
        for side, mu in enumerate(ends):
            room = middle - fitter.lowest if side == 0 else fitter.highest - middle
            sides[:, side, column] = min(sigma, room)
            if mu != middle:
                requests[profile, mu] = side, column, room
    failed = attempt(list(requests), PARABOLA_TEST) if requests else {}
    for (profile, mu), (side, column, room) in requests.items():
        stands = (profile, mu) not in failed and profile.best is middles[column]
        step = step_to_level(profile, mu, 1.0) if stands else math.nan
        if abs(step) < AGREEMENT * sides[0, side, column]:
            profile.verified.add(mu)  # so that a bound which holds there is named
        sides[1, side, column] = np.minimum(sides[0, side, column] + step, room)
    return sides


def _suspect(best: BestFit) -> Bools:
    """Return the parameters to test: in a large model, only those that give cause."""
    if not best.fitter.is_large:
        return np.ones(len(best.sigma), dtype=bool)
    model, steps, bounds = best.model, np.nan_to_num(best.sigma), best.fitter.bounds[..., 0]
    gaussian = np.array([item.constraint == "gaussian" for item in model.parameters])
    # A variation that the data constrain may be lopsided just beyond its fitted uncertainty.
    wide = np.maximum(steps, prior_widths(model))
    lopsided = Chords.of(model.likelihood.kernel, best.theta, wide, bounds).uneven(wide)
    # The rates' own curvature changes within a step, so it must be a small part of the Hessian.
    point = best.curvature.point
    curved = abs(point.rates.curvature(1 - point.ratio)[:, 0]) * steps**2 > AGREEMENT
    bounded = abs(bounds - best.theta).min(axis=0) < steps
    return np.asarray(~gaussian | lopsided | curved | bounded)


def _is_quadratic(best: BestFit, indices: Ints) -> Bools:
    """Say, without a fit, whether −2 ln L rises by 1 where the covariance puts ±1σ of each."""
    likelihood, result = best.model.likelihood, np.zeros(len(indices), dtype=bool)
    for part in slices(len(indices), likelihood.kernel.batch_size):
        steps = best.covariances(indices[part]) / best.sigma[indices[part]]
        sides = []
        for sign in (1, -1):
            theta = (best.minimum.theta + sign * steps).clip(*best.fitter.bounds)
            with np.errstate(all="ignore"):  # a step may leave the likelihood's domain
                rise = likelihood.at(theta, best.model.data).value - best.minimum.value
                sides.append((2 * rise) ** -0.5)
        misses = np.array(sides) - 1  # large ones may cancel in their mean by chance
        result[part] = abs(misses.mean(axis=0)) + (misses**2).max(axis=0) < AGREEMENT / 2
    return result
