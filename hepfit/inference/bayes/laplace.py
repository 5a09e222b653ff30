"""The nuisance parameters at fixed μ, in the Gaussian approximation."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.linalg import solve_triangular

from hepfit.arrays import Bools, Floats, Ints, column_dot
from hepfit.inference.bayes.coordinates import GammaTails
from hepfit.inference.fitter import Fitter
from hepfit.inference.mc_priors import GammaPriors
from hepfit.minimize import LOOSE, TOY, Minima, scattered_starts
from hepfit.model.likelihood import Data

# A rival peak lies this many standard deviations away, and at most this far down in ln L.
RIVAL_DISTANCE, RIVAL_DEPTH = 5.0, 10.0
# Rivals are sought with so many of the most pulled α mirrored, and from as many random starts.
RIVAL_STARTS = 12
# A gamma density of a smaller shape has an infinite slope where it starts, and needs `GammaTails`.
SMOOTH_SHAPE = 2.0
# This share of each diagonal element, and this much more, keep a precision matrix invertible.
DIAGONAL_SHARE, LEAST_PRECISION = 1e-13, 1e-200


@dataclass(frozen=True)
class Peak:
    """The peak of the posterior at one μ, and its curvature in the nuisance parameters."""

    theta: Floats  # (parameters, 1)
    value: float  # −ln of the density there; ∞ where a rate has to be negative
    precision: Floats

    @cached_property
    def widths(self) -> Floats:
        """The standard deviations, as (nuisances, 1)."""
        return np.asarray(np.linalg.norm(covariance_root(self.precision), axis=1, keepdims=True))

    @property
    def log_integral(self) -> float:
        """ln of the integral of the Gaussian, less a constant."""
        return -self.value - float(np.linalg.slogdet(self.precision)[1]) / 2

    def squared_distances(self, offsets: Floats) -> Floats:
        """Return the squared lengths of offsets (nuisances, n), in standard deviations."""
        return column_dot(offsets, self.precision @ offsets)


def covariance_root(precision: Floats) -> Floats:
    """Return the lower triangular root of the inverse of a precision matrix."""
    scale = precision.diagonal() ** -0.5
    # In the reverse order, Cholesky's factor is the upper triangular U of U Uᵀ.
    upper = np.linalg.cholesky((precision * scale * scale[:, None])[::-1, ::-1])[::-1, ::-1]
    result: Floats = scale[:, None] * solve_triangular(upper, np.eye(len(scale))).T
    return result


class Laplace:
    """Fits one data set at any μ. It remembers the fits, so that each starts near its end."""

    def __init__(self, fitter: Fitter, priors: GammaPriors, data: Data, best: Minima) -> None:
        self.fitter, self.priors, self.data, self.best = fitter, priors, priors.proper(data), best
        floating = fitter.bounds[0, :, 0] < fitter.bounds[1, :, 0]
        floating[fitter.index] = False
        self.nuisances = floating.nonzero()[0]
        parameters = fitter.model.parameters
        # These three pick from the nuisance parameters.
        self.flat = np.array([not parameters[index].constraint for index in self.nuisances], bool)
        alphas = fitter.model.likelihood.kernel.alphas
        self.is_alpha = (alphas.start <= self.nuisances) & (self.nuisances < alphas.stop)
        self.gammas = self.nuisances.searchsorted(priors.rows)
        self.bounds = priors.supports(fitter.bounds)[:, self.nuisances]
        self.known = best.theta

    @classmethod
    def fitted(cls, fitter: Fitter, priors: GammaPriors, data: Data) -> Self:
        best = fitter.free(priors.proper(data))
        fitter.check_possible(best.theta, data)
        return cls(fitter, priors, data, best)

    def labels(self, chosen: Bools | Ints) -> list[str]:
        """Name some of the nuisance parameters."""
        return [self.fitter.model.labels[index] for index in self.nuisances[chosen]]

    def fits(self, mu: Floats) -> Minima:
        """Return the best fit at each μ."""
        fitter = self.fitter
        start = self.known[:, abs(self.known[fitter.index] - mu[:, None]).argmin(axis=1)]
        fits = fitter.nearest(fitter.fits(self.data, start, mu), TOY)
        self.known = np.hstack([self.known, fits.theta[:, fits.converged]])
        return fits

    def peaks(self, mu: Floats) -> Iterator[Peak]:
        """Yield the peak at each μ. Each holds a matrix, so they come one at a time."""
        fits = self.fits(mu)
        return (self.peak_of(fits.take([row])) for row in range(len(mu)))

    def peak(self, mu: float) -> Peak:
        return next(self.peaks(np.array([mu])))

    def descend(self, starts: Floats, mu: Floats) -> Minima:
        """Return the fits that are nearest to some starts, even where a rival is better."""
        return self.fitter.minimizer.minimize(self.fitter.fits(self.data, starts, mu), LOOSE)

    def rivals(self, peak: Peak) -> Floats:
        """Return other peaks (parameters, n) of about the same height, far from this one.

        A one-sided systematic that the data pull has its mirror image for a rival.
        """
        likelihood, theta, poi = self.fitter.model.likelihood, peak.theta, self.fitter.index
        if likelihood.kernel.is_multilinear or not len(self.nuisances):
            return theta[:, :0]
        alphas = self.nuisances[self.is_alpha]
        pulled = alphas[abs(theta[alphas, 0]).argsort()[::-1][:RIVAL_STARTS]]
        mirrored = theta.repeat(len(pulled), axis=1)
        mirrored[pulled, np.arange(len(pulled))] *= -1
        scattered = scattered_starts(likelihood, self.descend(theta, theta[poi]), RIVAL_STARTS, poi)
        starts = np.hstack([mirrored, scattered]).clip(*self.fitter.bounds)
        fits = self.descend(starts, theta[poi])
        high = fits.converged & (self._values(fits) < peak.value + RIVAL_DEPTH)
        found = theta
        for row in fits.value.argsort():
            offsets = (found - fits.theta[:, [row]])[self.nuisances]
            if high[row] and peak.squared_distances(offsets).min() > RIVAL_DISTANCE**2:
                found = np.hstack([found, fits.theta[:, [row]]])
        return found[:, 1:]

    def log_marginal(self, mu: Floats) -> Floats:
        """Return Laplace's approximation to ln m(μ), which is exact with no nuisance parameter."""
        if not len(self.nuisances):
            theta = self.fitter.fits(self.data, self.best.theta, mu).theta
            return -self.fitter.model.likelihood.at(theta, self.data).value
        return np.array([peak.log_integral for peak in self.peaks(mu)])

    def peak_of(self, fit: Minima) -> Peak:
        """Return the Gaussian around one fit. Its curvature is never negative."""
        if not np.isfinite(fit.value[0]):
            return Peak(fit.theta, np.inf, np.eye(len(self.nuisances)))
        point = self.fitter.model.likelihood.at(fit.theta, Data(fit.counts, fit.auxiliary))
        # A count n leaves its rate with the variance n + 1, which holds in an empty bin too.
        weight = (fit.counts + 1) / (point.rates.total.clip(0) + 1) ** 2
        precision = point.information(weight).columns(self.nuisances)[self.nuisances]
        own = precision.diagonal().copy()
        # On a bound, the slope sets the width. A uniform range has the variance range²/12.
        lower, upper = self.bounds[..., 0]
        extra = fit.gradient[self.nuisances, 0] ** 2 + 12 / (upper - lower) ** 2
        # Free factors that share their bins can trade events, but none can take more than all:
        # twice the events of its bins bound its standard deviation.
        slopes = point.rates.jacobian.pull_back(np.ones(weight.shape))[self.nuisances, 0]
        events = np.divide(slopes**2, own, out=np.ones(len(own)), where=own > 0).clip(1)
        extra[self.flat] += (own / events / 4)[self.flat]
        precision += np.diag(extra + DIAGONAL_SHARE * own + LEAST_PRECISION)
        return Peak(fit.theta, float(self._values(fit)[0]), precision)

    def _values(self, fits: Minima) -> Floats:
        """Return −ln of the posterior, which has each gamma prior's 1/(θ − zero) beside L."""
        distances = fits.theta[self.priors.rows] - self.priors.zero
        result: Floats = fits.value + np.log(distances.clip(LEAST_PRECISION)).sum(axis=0)
        return result

    def gamma_tails(self, peak: Peak, data: Data) -> tuple[GammaTails, Data]:
        """Return the map of the steep gamma priors about a peak, and the data that go with it.

        The likelihood of those data, times the weight of the map, is the posterior.
        """
        shapes = self.priors.shapes(data.auxiliary)
        steep = shapes.min(axis=1) < SMOOTH_SHAPE
        # A Poisson constraint with the count a − 1 is a gamma density of the shape a.
        auxiliary = data.auxiliary.copy()
        auxiliary[self.priors.rows] = np.where(steep[:, None], 0.0, shapes - 1)
        rows, zero = self.gammas[steep], self.priors.zero[steep]
        width = peak.widths[rows] if len(rows) else zero
        mean = peak.theta[self.nuisances[rows]] - zero
        # A gamma distribution's scale is its variance over its mean.
        scale = np.maximum(width, width**2 / mean.clip(LEAST_PRECISION))
        return GammaTails(rows, zero, shapes[steep], scale), Data(data.counts, auxiliary)
