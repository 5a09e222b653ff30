"""The marginal likelihood m(μ) = ∫ L(μ, θ) π(θ) dθ as a curve, and the range that it needs."""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.interpolate import Akima1DInterpolator, CubicSpline

from hepfit.arrays import Floats
from hepfit.inference.bayes.density import Density
from hepfit.inference.bayes.priors import Prior

# A posterior is improper if its limit moves by this much whenever μ's range grows tenfold.
SETTLED = 0.01
MOST_DECADES = 6
# A share of the posterior that no result can notice.
NEGLIGIBLE = 1e-11
# The first points, in widths of the likelihood from its peak.
_AROUND = np.array([-9, -6, -4, -2.5, -1.2, 0, 0.6, 1.2, 2, 3, 4.5, 6.5, 9])


@dataclass(frozen=True)
class Marginal:
    """ln m(μ), up to a constant, at some points.

    It is interpolated in ln(μ − origin), where the powers of μ at either end are straight lines.
    """

    origin: float
    mu: Floats
    values: Floats

    def __call__(self, mu: Floats) -> Floats:
        known = np.log(self.mu - self.origin)
        wanted = np.log(mu.clip(self.mu[0], self.mu[-1]) - self.origin)
        possible = np.isfinite(self.values)
        curve = Akima1DInterpolator(known[possible], self.values[possible], method="makima")
        # Far from the peak the points are sparse, and a cubic must not make a peak of its own.
        right = known.searchsorted(wanted).clip(1, len(known) - 1)
        pair = self.values[[right - 1, right]]
        values = np.minimum(curve(wanted), pair.max(axis=0) + 1)
        return np.where(np.isfinite(pair).all(axis=0), values, -np.inf)

    def extended(self, mu: Floats, function: Callable[[Floats], Floats]) -> Self:
        """Return the curve with more points."""
        mu = np.unique(mu[mu > self.origin])
        # Points that differ only by rounding would coincide in their logarithms.
        gaps = np.column_stack([abs(mu[:, None] - self.mu), np.diff(mu, append=np.inf)])
        if not len(mu := mu[gaps.min(axis=1) > 1e-9 * (mu - self.origin)]):
            return self
        every, values = np.concatenate([self.mu, mu]), np.concatenate([self.values, function(mu)])
        order = every.argsort()
        return replace(self, mu=every[order], values=values[order])

    def spliced(self, mu: Floats, values: Floats) -> Self:
        """Return the curve through better points. Its own, shifted, fill the wide gaps."""
        mu = np.maximum(mu, self.mu[0])
        t, first = np.unique(np.log(mu - self.origin), return_index=True)
        own, old = np.log(self.mu - self.origin), self(mu := mu[first])
        wide = np.concatenate([[True], (np.diff(t) > 1) | (abs(np.diff(old)) > 1.5), [True]])
        kept = wide[t.searchsorted(own)]
        shifted = self.values + np.interp(own, t, values[first] - old)
        # The narrow gaps are smooth enough for a spline, which is truer than the local cubics.
        values, narrow = values[first], ~wide[1:-1]
        between = np.linspace(t[:-1], t[1:], 5)[1:-1, narrow]
        splined = CubicSpline(t, values)(between) if narrow.any() else between
        pairs = np.sort([values[:-1], values[1:]], axis=0)[:, narrow]
        between, splined = between.ravel(), splined.clip(pairs[0] - 0.1, pairs[1] + 0.1).ravel()
        mu = np.concatenate([mu, self.origin + np.exp(between), self.mu[kept]])
        values = np.concatenate([values, splined, shifted[kept]])
        order = np.unique_all(np.log(mu - self.origin)).indices
        return replace(self, mu=mu[order], values=values[order])

    def posterior(self, prior: Prior, cells: int = 256) -> Density:
        """Multiply by a prior, in this many cells between neighbouring points."""
        distance = np.unique(np.maximum(self.mu, prior.lower)) - self.origin
        steps = np.arange((len(distance) - 1) * cells + 1) / cells
        edges = self.origin + np.exp(np.interp(steps, np.arange(len(distance)), np.log(distance)))
        edges[[0, -1]] = prior.lower, self.mu[-1]
        edges = np.unique(edges)
        centres = edges[:-1] + np.diff(edges) / 2
        with np.errstate(divide="ignore"):
            logs = self(centres) + prior.log_density(centres) + np.log(np.diff(edges))
        return Density.of(edges, np.nan_to_num(logs, nan=-1e300, posinf=-1e300))


@dataclass(frozen=True)
class Survey:
    """The search for the points that a posterior needs."""

    function: Callable[[Floats], Floats]  # ln m(μ)
    prior: Prior
    tolerance: float  # on the share of the posterior that one interval may get wrong
    modes: tuple[float, ...] = ()  # points across each peak, where there may be several

    def run(self, origin: float, peak: float, width: float, level: float) -> tuple[Marginal, float]:
        """Return the curve, and how far the last tenfold growth of the range moved the limit."""
        prior = self.prior
        reach = min(max(peak + 2 * width, prior.lower, *self.modes) - origin, prior.upper - origin)
        small = np.array([1e-12, 1e-9, 1e-6, 1e-4, 1e-3, 1e-2, 0.05, 0.2])
        near = small[small * reach > 1e-10 * abs(origin)] * reach
        first = np.concatenate([origin + near, peak + width * _AROUND, [prior.lower, *self.modes]])
        curve, moved = Marginal(origin, np.zeros(0), np.zeros(0)), 0.0
        for decade in range(1, 30 if prior.proper else MOST_DECADES + 1):
            end = origin + (reach := 10 * reach)
            mu = np.concatenate([first, prior.landmarks, origin + reach * np.array([0.2, 0.5, 1])])
            mu = np.minimum(mu[mu <= end], prior.upper)
            curve = self._refined(curve.extended(mu, self.function))
            density = curve.posterior(prior, cells=16)
            if end >= prior.upper or density.heights[-1] * reach < NEGLIGIBLE:
                return curve, 0.0
            if decade > 1 and not prior.proper:
                before = density.up_to(origin + reach / 10).quantile(level) - origin
                if (moved := float((density.quantile(level) - origin) / before - 1)) <= SETTLED:
                    break
        return curve, moved

    def _refined(self, curve: Marginal) -> Marginal:
        """Halve each interval until its middle is predicted well enough for its weight."""
        errors = np.full(len(curve.mu) - 1, 10.0)
        for _ in range(40):
            distance = curve.mu - curve.origin
            rough = self._weights(curve) * errors > self.tolerance
            rough &= distance[1:] > distance[:-1] * (1 + 1e-8)
            if not rough.any():
                break
            middles = curve.origin + np.sqrt(distance[1:] * distance[:-1])[rough]
            coarse, curve = curve, curve.extended(middles, self.function)
            found = curve.values[curve.mu.searchsorted(middles)]
            missed = abs(found.clip(-1e30) - coarse(middles).clip(-1e30)).clip(0, 1e3)
            # One good prediction may be luck, so an error falls only so fast.
            errors[rough] = np.maximum(missed / 4, errors[rough] / 300)
            # Where the likelihood falls to 0, the place of the edge matters.
            edge = np.isinf(coarse.values[1:]) != np.isinf(coarse.values[:-1])
            errors = np.where(edge, 1.0, errors).repeat(1 + rough)
        return curve

    def _weights(self, curve: Marginal) -> Floats:
        """Return about the most of the posterior that each interval can hold."""
        middles = (curve.mu[1:] + curve.mu[:-1]) / 2
        logs = np.maximum(curve.values[1:], curve.values[:-1]) + np.log(np.diff(curve.mu))
        inside = middles > self.prior.lower
        logs[inside] += self.prior.log_density(middles[inside])
        return Density.of(curve.mu, np.where(inside, logs, -math.inf)).shares
