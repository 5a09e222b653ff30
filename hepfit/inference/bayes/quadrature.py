"""Integrate over a few nuisance parameters with a product of Gauss-Legendre rules."""

import math

import numpy as np
from scipy.special import logsumexp, roots_legendre

from hepfit.arrays import Floats, column_dot
from hepfit.inference.bayes.laplace import Gaussian, Laplace
from hepfit.inference.bayes.marginal import Marginal
from hepfit.inference.bayes.priors import Prior

MOST_DIMENSIONS = 3
TOLERANCE = 1e-4
# The points on each axis, in the order in which they are tried.
ORDERS = (18, 27, 40, 60, 90, 135, 200, 300, 450)
MOST_POINTS = 250_000
# Points lie evenly up to about CORE standard deviations, and thin out from there to REACH.
CORE, REACH = 1.5, 40.0
# Further out than this, a second peak could lie unseen between the points.
RESOLVED = 15.0


class Quadrature:
    """ln m(μ) of one data set. It remembers the error of each value."""

    def __init__(self, laplace: Laplace) -> None:
        self.laplace = laplace
        self.errors: dict[float, float] = {}
        dimensions = len(laplace.nuisances)
        self.rules = [roots_legendre(n) for n in ORDERS if n**dimensions <= MOST_POINTS]
        self.highest = -math.inf

    def log_marginal(self, mu: Floats) -> Floats:
        if not len(self.laplace.nuisances):
            return self.laplace.log_marginal(mu)
        peaks = self.laplace.peaks(mu)
        rough = np.array([self._integral(peak, *self.rules[0]) for peak in peaks])
        self.highest = max(self.highest, rough.max())
        for index, peak in enumerate(peaks):
            error = 0.0
            for count, rule in enumerate(self.rules[1:] * math.isfinite(peak.value)):
                value = self._integral(peak, *rule)
                error, rough[index] = abs(value - rough[index]), value
                # Far below the peak, more points are seldom worth their time.
                if error < TOLERANCE or (count and value < self.highest - 15):
                    break
            self.errors[mu[index]] = error
        return rough

    def error(self, marginal: Marginal, prior: Prior) -> float:
        """Return the relative error of the values, averaged over the posterior."""
        density = marginal.posterior(prior, cells=4)
        if len(self.laplace.nuisances):
            peak = self.laplace.peaks(density.quantile([0.5]))[0]
            apart = (self.laplace.rivals(peak) - peak.theta)[self.laplace.nuisances]
            if (column_dot(apart, peak.precision @ apart) > RESOLVED**2).any():
                return 1.0
        errors = np.nan_to_num([self.errors.get(mu, 0.0) for mu in marginal.mu]).clip(0, 1)
        return float(density.shares @ np.interp(density.centres, marginal.mu, errors))

    def _integral(self, peak: Gaussian, nodes: Floats, weights: Floats) -> float:
        """Integrate each parameter between its own bounds, about its mean given those before."""
        if not math.isfinite(peak.value):
            return -math.inf
        laplace, root = self.laplace, peak.root()
        points, logs = peak.theta[laplace.nuisances], np.zeros(1)
        for axis in range(len(points)):
            room = (laplace.bounds[:, axis] - points[axis]) / root[axis, axis]
            low, high = np.arcsinh(room.clip(-REACH, REACH) / CORE)[..., None]
            v = low + (high - low) * (nodes + 1) / 2
            volume = root[axis, axis] * CORE * np.cosh(v) * (high - low) / 2 * weights
            logs = (logs[:, None] + np.log(volume + 1e-300)).ravel()
            points = points.repeat(len(nodes), axis=1)
            points += np.outer(root[:, axis], CORE * np.sinh(v))
        theta = peak.theta.repeat(len(logs), axis=1)
        theta[laplace.nuisances] = points.clip(*laplace.bounds)
        likelihood = laplace.fitter.model.likelihood
        chunks = np.array_split(theta, 1 + len(logs) // (4 * likelihood.kernel.batch_size), axis=1)
        values = np.concatenate([likelihood.at(chunk, laplace.data).value for chunk in chunks])
        return float(logsumexp(logs - np.nan_to_num(values, nan=1e300, posinf=1e300)))
