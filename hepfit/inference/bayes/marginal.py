"""The marginal likelihood m(μ) = ∫ L(μ, θ) π(θ) dθ, as a curve through some points."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy.interpolate import Akima1DInterpolator, CubicSpline

from hepfit.arrays import Floats
from hepfit.inference.bayes.density import Density
from hepfit.inference.bayes.priors import Prior

# Stands for ln 0 where a difference of two logarithms must stay a number.
LOG_OF_ZERO = -1e30
# Points closer than this share of their distance from the origin would coincide in its logarithm.
CLOSEST = 1e-9
# A cubic may rise this far above both ends of its gap: far from the peak the points are sparse,
# and it must not make a peak of its own.
OVERSHOOT = 1.0
# A gap is narrow within one e-fold of μ and this much of ln m. A spline is then truer than the
# local cubics, and gives it so many more points, which stay this close to the range of its ends.
NARROW_RISE, SPLINE_POINTS, SPLINE_OVERSHOOT = 1.5, 3, 0.1
# The cells between two points. Their error in a limit is below 1e-5.
CELLS = 256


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
        right = known.searchsorted(wanted).clip(1, len(known) - 1)
        ends = self.values[[right - 1, right]]
        values = np.minimum(curve(wanted), ends.max(axis=0) + OVERSHOOT)
        return np.where(np.isfinite(ends).all(axis=0), values, -np.inf)

    def extended(self, mu: Floats, function: Callable[[Floats], Floats]) -> Self:
        """Return the curve with more points."""
        mu = np.unique(mu[mu > self.origin])
        gaps = np.column_stack([abs(mu[:, None] - self.mu), np.diff(mu, append=np.inf)])
        mu = mu[gaps.min(axis=1) > CLOSEST * (mu - self.origin)]
        if not len(mu):
            return self
        return self._through([self.mu, mu], [self.values, function(mu)])

    def spliced(self, mu: Floats, values: Floats) -> Self:
        """Return the curve through better points. Its own, shifted, fill the wide gaps."""
        mu = np.maximum(mu, self.mu[0])
        t, distinct = np.unique(np.log(mu - self.origin), return_index=True)
        mu, values = mu[distinct], values[distinct]
        old_t, old_values = np.log(self.mu - self.origin), self(mu)
        narrow = (np.diff(t) <= 1) & ~(abs(np.diff(old_values)) > NARROW_RISE)
        kept = ~np.pad(narrow, 1)[t.searchsorted(old_t)]
        shifted = self.values + np.interp(old_t, t, values - old_values)
        places, heights = [mu, self.mu[kept]], [values, shifted[kept]]
        if narrow.any():
            between = np.linspace(t[:-1], t[1:], SPLINE_POINTS + 2)[1:-1, narrow]
            low, high = np.sort([values[:-1], values[1:]], axis=0)[:, narrow]
            splined = CubicSpline(t, values)(between)
            places.append(self.origin + np.exp(between.ravel()))
            heights.append(splined.clip(low - SPLINE_OVERSHOOT, high + SPLINE_OVERSHOOT).ravel())
        return self._through(places, heights)

    def _through(self, places: list[Floats], heights: list[Floats]) -> Self:
        """Return the curve through some sets of points. Of two at one place, the first counts."""
        mu, values = np.concatenate(places), np.concatenate(heights)
        order = np.unique_all(np.log(mu - self.origin)).indices
        return replace(self, mu=mu[order], values=values[order])

    def posterior(self, prior: Prior, cells: int = CELLS) -> Density:
        """Multiply by a prior, in this many cells between neighbouring points."""
        distance = np.unique(np.maximum(self.mu, prior.lower)) - self.origin
        steps = np.arange((len(distance) - 1) * cells + 1) / cells
        edges = self.origin + np.exp(np.interp(steps, np.arange(len(distance)), np.log(distance)))
        edges[[0, -1]] = prior.lower, self.mu[-1]
        edges = np.unique(edges)
        centres = edges[:-1] + np.diff(edges) / 2
        with np.errstate(divide="ignore"):
            logs = self(centres) + prior.log_density(centres) + np.log(np.diff(edges))
        return Density.of(edges, np.where(np.isfinite(logs), logs, LOG_OF_ZERO))
