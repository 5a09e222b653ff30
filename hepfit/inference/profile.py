"""The profile likelihood of a data set, evaluated at many μ in one batch."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from hepfit.arrays import Floats
from hepfit.inference.fitter import Fitter
from hepfit.minimize import DISTINCT, REPORTED, TIGHT, Minima, Policy
from hepfit.model.likelihood import Data

# So many of the branches that searches have found are tried in every later fit.
BRANCHES = 4
# A fit that lies this far in −2 ln L above what its neighbours allow has missed its minimum.
SUSPICIOUS = 0.01
# It lies between these multiples of a neighbour's distance from the best fit. The upper one is
# well above the longest step of a search, so that a fit after such a step has a neighbour.
NEIGHBOURS = 0.5, 100.0
# An interpolation needs fits at these shares of the way from the best fit, where it curves most.
KNOT_SHARES = (0.03, 0.1, 0.3, 0.6)
# A fit serves for one of those if it misses it by no more than this share of its own way.
NEAR_ENOUGH = 1 / 3
# A lower branch discredits the fits around it, to this share of its distance from the best fit.
DISCREDITED = 0.25


class Knot(NamedTuple):
    """A conditional minimum: −2 ln L less a constant, its slope in μ, and the parameters."""

    mu: float
    value: float
    slope: float
    theta: Floats


class Profile:
    """−2 ln λ(μ) for one data set. It remembers its fits, so that each starts near its end.

    `response` is dθ/dμ along the profile at the best fit, where a covariance has given it.
    """

    def __init__(
        self, fitter: Fitter, data: Data, best: Knot, response: Floats | float = 0.0
    ) -> None:
        self.fitter, self.data, self.best, self.response = fitter, data, best, response
        self.knots = {best.mu: best}
        self.branches: list[Floats] = []  # minima that only a search found, the newest last
        self.anchors: dict[float, Floats] = {}
        self.verified: set[float] = set()

    @classmethod
    def fitted(cls, fitter: Fitter, data: Data, *starts: Floats) -> Self:
        """Return the profile of data whose best fit has to be found."""
        return cls(fitter, data, knots(fitter, fitter.finish(fitter.free(data, *starts))[0])[0])

    @classmethod
    def asimov(cls, fitter: Fitter, theta: Floats) -> Self:
        """Return the profile of the Asimov data of `theta`, which is their best fit.

        That need not be so if it bears a penalty, of an envelope or of a constraint on a formula.
        """
        data, likelihood = fitter.model.asimov(theta), fitter.model.likelihood
        point = likelihood.at(theta, data)
        if (likelihood.choices or likelihood.joint) and point.penalty[0] > DISTINCT:
            return cls.fitted(fitter, data, theta)
        # Signal in a bin with no background gives the likelihood a slope even at its maximum.
        slope = 2 * float(point.gradient[fitter.index, 0])
        return cls(fitter, data, Knot(float(theta[fitter.index, 0]), 0.0, slope, theta[:, 0]))

    @property
    def is_asimov(self) -> bool:
        """Whether the best fit describes the data exactly."""
        return self.best.value == 0

    def ratio(self, mu: float) -> float:
        """Return −2 ln λ at a μ that has been evaluated."""
        return max(self.knots[mu].value - self.best.value, 0.0)

    def root(self, mu: float, shift: float = 0.0) -> float:
        """Return √(−2 ln λ), signed like μ − μ̂, and extrapolated from `mu` by `shift`."""
        root = math.copysign(math.sqrt(self.ratio(mu)), mu - self.best.mu)
        return root + shift * self.knots[mu].slope / (2 * root) if root else 0.0

    def reported_fits(self) -> Floats:
        """Return the fits that stand behind reported numbers, as (parameters, fits)."""
        kept = [self.knots[mu].theta for mu in self.verified if mu in self.knots]
        return np.column_stack([self.best.theta, *kept, *self.anchors.values()])

    def start(self, mu: float) -> Floats:
        """Predict the conditional minimum at `mu` along the line through two known ones."""
        near, *others = sorted(self.knots.values(), key=lambda knot: abs(knot.mu - mu))
        if not others:
            return near.theta + self.response * (mu - near.mu)
        for other in others:
            # The line may be followed for twice the distance between its two points.
            if abs(mu - near.mu) <= 2 * abs(other.mu - near.mu):
                share = (mu - near.mu) / (other.mu - near.mu)
                return near.theta + share * (other.theta - near.theta)
        return near.theta

    def add(self, knot: Knot) -> None:
        """Remember a fit. One that beats the free fit restarts it."""
        self.knots[knot.mu] = knot
        inside = self.fitter.lowest <= knot.mu <= self.fitter.highest
        if inside and knot.value < self.best.value - 2 * DISTINCT:
            self.best = self.fitted(self.fitter, self.data, knot.theta[:, None]).best
            self.knots[self.best.mu] = self.best

    def rivals(self, mu: float, value: float) -> list[Floats]:
        """Return the minima from which a fit at `mu` may get below `value`.

        A branch that a search found at one μ may be lower at this one. So may that of a neighbour
        from which −2 ln λ would have to rise faster than the fourth power of the distance.
        """
        best, neighbour = self.best, []
        ceiling = value - SUSPICIOUS
        for knot in self.knots.values():
            if knot.value < ceiling and knot.mu != best.mu:
                stretch = (mu - best.mu) / (knot.mu - best.mu)
                if NEIGHBOURS[0] < stretch < NEIGHBOURS[1]:
                    allowed = best.value + (knot.value - best.value) * max(stretch, 1.0) ** 4
                    if allowed < ceiling:
                        ceiling, neighbour = allowed, [knot.theta]
        return self.branches[-BRANCHES:] + neighbour

    def anchor(self, mu: float) -> Floats:
        """Return the conditional minimum that Asimov data or toys are made from."""
        if mu not in self.anchors:
            if mu != self.best.mu:
                known = self.knots.get(mu, self.best)
                minimum = self.fitter.conditional(self.data, mu, known.theta[:, None])
                self.add(knots(self.fitter, minimum)[0])
            self.anchors[mu] = self.knots[mu].theta[:, None]
        return self.anchors[mu]

    def impossible_bin(self, mu: float) -> str | None:
        return self.fitter.impossible_bin(self.knots[mu].theta[:, None], self.data)

    def check_possible(self, mu: float) -> None:
        self.fitter.check_possible(self.knots[mu].theta[:, None], self.data)

    def gaps(self, end: float) -> list[float]:
        """Return where more fits are needed to interpolate from 0, past the best fit, to `end`."""
        best = self.best.mu
        grid = [best + (end - best) * share for share in KNOT_SHARES]
        missing = [
            mu
            for mu in grid
            if all(abs(known - mu) > NEAR_ENOUGH * abs(mu - best) for known in self.knots)
        ]
        if not any(end <= known <= 2 * end for known in self.knots):
            missing.append(end)
        if min(self.knots) > 0:
            missing.append(0.0)
        return missing

    def interpolated(self, mu: Floats) -> Floats:
        """Return the signed root between the knots, by cubic Hermite interpolation of −2 ln λ."""
        x, y, slope = np.array(sorted(knot[:3] for knot in self.knots.values())).T
        left = (x.searchsorted(mu) - 1).clip(0, len(x) - 2)
        width, rise = x[left + 1] - x[left], y[left + 1] - y[left]
        t = (mu - x[left]) / width
        cubic = (1 - t) * (slope[left] * width - rise) - t * (slope[left + 1] * width - rise)
        ratio = y[left] + t * rise + t * (1 - t) * cubic - self.best.value
        result: Floats = np.copysign(np.sqrt(np.maximum(ratio, 0)), mu - self.best.mu)
        return result


# The profiles of one batch may differ in their data, bounds and μ, but not in their likelihood.
Request = tuple[Profile, float]


def knots(fitter: Fitter, minima: Minima) -> list[Knot]:
    """Return a knot for each fit."""
    columns = (minima.theta[fitter.index], 2 * minima.value, 2 * minima.gradient[fitter.index])
    return list(map(Knot, *(column.tolist() for column in columns), minima.theta.T.copy()))


def attempt(requests: Sequence[Request], policy: Policy) -> dict[Request, Minima]:
    """Fit each profile at its μ, all in one batch. Return the fits that did not converge."""
    minima = _minimize(requests, policy)
    _remember(requests, minima)
    return _failures(requests, minima)


def evaluate(requests: Sequence[Request], policy: Policy = TIGHT) -> None:
    """Fit each profile at its μ, all in one batch, and raise if a fit fails."""
    _check(attempt(requests, policy))


def verify(
    requests: Sequence[Request], reported: Profile | None = None, policy: Policy = REPORTED
) -> list[Request]:
    """Fit with care: from other starts too, and for the `reported` profile with MIGRAD at the end.

    Returns the requests for which that found a lower minimum than the profile's own branch.
    """
    fitter = requests[0][0].fitter
    minima = _minimize(requests, policy.without_search())
    _check(_failures(requests, minima))
    before = minima.value.copy()
    # Asimov data are strained most at the farthest μ, and a branch found there is tried at all.
    far = dict(sorted(requests, key=lambda pair: abs(pair[1] - pair[0].best.mu)))
    spared = np.array([profile.is_asimov and mu != far[profile] for profile, mu in requests])
    minima = fitter.minimizer.search(minima, policy, cold=fitter.model.start, spared=spared)
    for row, (profile, mu) in enumerate(requests):
        profile.verified.add(mu)
        if profile is reported:
            minima.put([row], profile.fitter.finish(minima.take([row]))[0])
    lowered = [requests[row] for row in np.flatnonzero(minima.value < before - DISTINCT).tolist()]
    for profile, mu in lowered:
        # The neighbours lie on the wrong branch, and would lead later fits back to it.
        near = DISCREDITED * abs(mu - profile.best.mu)
        profile.knots = {key: knot for key, knot in profile.knots.items() if abs(key - mu) >= near}
    _remember(requests, minima, every=True)
    for profile, mu in lowered:
        profile.branches.append(profile.knots[mu].theta)
    return lowered


def _minimize(requests: Sequence[Request], policy: Policy) -> Minima:
    fitter = requests[0][0].fitter
    data = Data.join([profile.data for profile, _ in requests])
    start = np.array([profile.start(mu) for profile, mu in requests]).T
    indices = np.array([[profile.fitter.index for profile, _ in requests]])
    bounds = np.concatenate([profile.fitter.bounds for profile, _ in requests], axis=-1)
    values = np.array([[mu for _, mu in requests]])
    fits = fitter.within(bounds).holding(data, start, indices, values)
    minima = fitter.nearest(fits, policy)
    others = [
        (row, theta)
        for row, (profile, mu) in enumerate(requests)
        for theta in profile.rivals(mu, 2 * float(minima.value[row]))
    ]
    if others:
        rows, starts = map(np.array, zip(*others, strict=True))
        fitter.minimizer.retry(minima, rows, starts.T, policy)
    return minima


def _failures(requests: Sequence[Request], minima: Minima) -> dict[Request, Minima]:
    return {requests[row]: minima.take([row]) for row in np.flatnonzero(~minima.converged).tolist()}


def _check(failures: dict[Request, Minima]) -> None:
    if failures:
        (profile, _), failed = next(iter(failures.items()))
        raise profile.fitter.failure(failed)


def _remember(requests: Sequence[Request], minima: Minima, every: bool = False) -> None:
    """Give the profiles their fits: those that converged, or `every` one."""
    values, thetas = (2 * minima.value).tolist(), minima.theta.T.copy()
    for row, (profile, mu) in enumerate(requests):
        if every or minima.converged[row]:
            slope = 2 * float(minima.gradient[profile.fitter.index, row])
            profile.add(Knot(float(mu), values[row], slope, thetas[row]))
