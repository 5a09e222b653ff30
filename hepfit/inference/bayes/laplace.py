"""The nuisance parameters at fixed μ, in the Gaussian approximation."""

from typing import NamedTuple, Self

import numpy as np

from hepfit.arrays import Floats, column_dot
from hepfit.errors import ComputationError, listed
from hepfit.inference.fitter import Fitter
from hepfit.inference.profile import Profile, knots
from hepfit.inference.ranges import allowed_ranges
from hepfit.inference.toys.fits import minima
from hepfit.minimize.ladder import LOOSE
from hepfit.minimize.problems import Minima
from hepfit.minimize.restarts import scattered_starts
from hepfit.model.likelihood import Data, Point

# A rival peak lies this many standard deviations away, and at most this far down in ln L.
RIVAL_DISTANCE, RIVAL_DEPTH = 5.0, 10.0
RIVAL_STARTS = 12


class Gaussian(NamedTuple):
    """The peak of the posterior at one μ, and its curvature in the nuisance parameters."""

    theta: Floats  # (parameters, 1)
    value: float
    precision: Floats

    def root(self) -> Floats:
        """Return the lower triangular root of the covariance."""
        scale = self.precision.diagonal() ** -0.5
        flipped = np.linalg.cholesky((self.precision * scale * scale[:, None])[::-1, ::-1])
        result: Floats = scale[:, None] * np.linalg.inv(flipped[::-1, ::-1]).T
        return result


class Laplace:
    """Fits one data set at any μ. It remembers the fits, so that each starts near its end."""

    def __init__(self, fitter: Fitter, data: Data, best: Minima) -> None:
        self.fitter, self.data, self.best = fitter, data, best
        floating = fitter.bounds[0, :, 0] < fitter.bounds[1, :, 0]
        floating[fitter.index] = False
        self.nuisances = floating.nonzero()[0]
        self.bounds = fitter.bounds[:, self.nuisances]
        self.known = best.theta

    @classmethod
    def fitted(cls, fitter: Fitter, data: Data) -> Self:
        best = fitter.free(data)
        fitter.check_possible(best.theta, data)
        return cls(fitter, data, best)

    def peaks(self, mu: Floats) -> list[Gaussian]:
        """Return the Gaussian at each μ. Its value is ∞ where a rate has to be negative."""
        fitter = self.fitter
        start = self.known[:, abs(self.known[fitter.index] - mu[:, None]).argmin(axis=1)]
        fits = minima(fitter, self.data, start, mu)
        self.known = np.hstack([self.known, fits.theta[:, fits.converged]])
        return [self._gaussian(fits.take([row])) for row in range(len(mu))]

    def branch(self, peak: Gaussian, mu: Floats) -> list[Gaussian]:
        """Follow one peak to other values of μ, even where a rival becomes the higher."""
        fits = self._nearest(peak.theta, mu)
        return [self._gaussian(fits.take([row])) for row in range(len(mu))]

    def rivals(self, peak: Gaussian) -> Floats:
        """Return other peaks (parameters, n) of about the same height, far from this one.

        A one-sided systematic that the data pull has its mirror image for a rival.
        """
        likelihood, theta = self.fitter.model.likelihood, peak.theta
        if not (likelihood.kernel.is_curved and len(self.nuisances)):
            return theta[:, :0]
        curved = np.arange(len(theta))[likelihood.kernel.curved]
        pulled = curved[abs(theta[curved, 0]).argsort()[::-1][:RIVAL_STARTS]]
        starts = theta.repeat(len(pulled), axis=1)
        starts[pulled, np.arange(len(pulled))] *= -1
        here = self._nearest(theta, theta[self.fitter.index])
        starts = np.hstack(
            [starts, scattered_starts(likelihood, here, RIVAL_STARTS, self.fitter.index)]
        )
        fits = self._nearest(starts.clip(*self.fitter.bounds), theta[self.fitter.index])
        found = theta
        for row in fits.value.argsort():
            apart = (found - fits.theta[:, [row]])[self.nuisances]
            new = column_dot(apart, peak.precision @ apart).min() > RIVAL_DISTANCE**2
            if new and fits.converged[row] and fits.value[row] < peak.value + RIVAL_DEPTH:
                found = np.hstack([found, fits.theta[:, [row]]])
        return found[:, 1:]

    def _nearest(self, starts: Floats, mu: Floats) -> Minima:
        return self.fitter.minimizer.minimize(self.fitter.fits(self.data, starts, mu), LOOSE)

    def log_marginal(self, mu: Floats) -> Floats:
        """Return Laplace's approximation to ln m(μ), which is exact with no nuisance parameter."""
        if not len(self.nuisances):
            theta = self.fitter.fits(self.data, self.best.theta, mu).theta
            return -self.fitter.model.likelihood.at(theta, self.data).value
        peaks = self.peaks(mu)
        logs = [-peak.value - np.linalg.slogdet(peak.precision)[1] / 2 for peak in peaks]
        return np.array(logs)

    def _gaussian(self, fit: Minima) -> Gaussian:
        """Take the curvature from the Fisher information, which is never negative."""
        if not np.isfinite(value := float(fit.value[0])):
            return Gaussian(fit.theta, np.inf, np.eye(len(self.nuisances)))
        likelihood = self.fitter.model.likelihood
        rates = likelihood.asimov(fit.theta).counts
        # A count n leaves its rate with the variance n + 1, which holds in an empty bin too.
        weight = (fit.counts + 1) / (rates + 1) ** 2
        hessian = Point(likelihood, fit.theta, rates, fit.auxiliary).hessian(weight)
        precision = hessian.columns(self.nuisances)[self.nuisances]
        # On a bound, the slope sets the width; and a flat parameter has that of its range.
        lower, upper = self.bounds[..., 0]
        own = fit.gradient[self.nuisances, 0] ** 2 + 12 / (upper - lower) ** 2
        precision += np.diag(own + 1e-13 * precision.diagonal() + 1e-200)
        return Gaussian(fit.theta, value, precision)

    def modes(self) -> tuple[float, ...]:
        """Return points across each peak of the likelihood, if a formula may give μ several."""
        fitter = self.fitter
        if not fitter.turning:
            return ()
        profile = Profile(fitter, self.data, knots(fitter, self.best)[0])
        try:
            found = [pair for sigmas in (2, 6) for pair in allowed_ranges(profile, sigmas)]
        except ComputationError:  # a range without an end is the survey's to judge
            return ()
        return tuple(mu for pair in found for mu in np.linspace(*pair, 9).tolist())

    def check_determined(self, mu: float) -> None:
        """Refuse a flat prior without bounds on a parameter that the data leave free."""
        if not len(self.nuisances):
            return
        precision = self.peaks(np.array([mu]))[0].precision
        scale = precision.diagonal() ** -0.5
        inflation = np.linalg.inv(precision * scale * scale[:, None]).diagonal()
        free = np.array([not self.fitter.model.parameters[i].constraint for i in self.nuisances])
        unbounded = np.isinf(self.bounds[..., 0]).any(axis=0)
        if (loose := free & unbounded & ((inflation > 1e10) | (scale > 1e20))).any():
            names = listed([self.fitter.model.labels[i] for i in self.nuisances[loose]])
            raise ComputationError(
                f"the posterior is improper: the data do not determine {names}, whose prior is "
                "flat without end; give it a range with --bounds, or hold it with --fix"
            )

    def absorber(self) -> str | None:
        """Name the nuisance parameter that moves most between the best fit and the largest μ."""
        if not len(self.nuisances):
            return None
        near, far = self.peaks(self.known[self.fitter.index].max() * np.array([1e-5, 1.0]))
        shrinkage = far.precision.diagonal() / near.precision.diagonal()
        return self.fitter.model.labels[int(self.nuisances[shrinkage.argmax()])]
