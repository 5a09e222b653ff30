"""The nuisance parameters at fixed μ, in the Gaussian approximation."""

from typing import NamedTuple, Self

import numpy as np

from hepfit.arrays import Floats
from hepfit.errors import ComputationError
from hepfit.inference.fitter import Fitter
from hepfit.inference.toys.fits import minima
from hepfit.minimize.problems import Minima
from hepfit.model.likelihood import Data, Point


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
            names = ", ".join(self.fitter.model.labels[i] for i in self.nuisances[loose][:5])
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
