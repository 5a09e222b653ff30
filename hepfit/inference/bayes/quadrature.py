"""Integrate over a few nuisance parameters with a product of Gauss-Legendre rules."""

import math
from typing import NamedTuple

import numpy as np
from scipy.special import logsumexp, roots_legendre, softmax

from hepfit.arrays import Floats
from hepfit.inference.bayes.coordinates import Transform
from hepfit.inference.bayes.density import TINY, Density
from hepfit.inference.bayes.laplace import Laplace, Peak, covariance_root

MOST_DIMENSIONS = 3
# The wanted error of ln m(μ).
TOLERANCE = 1e-4
# The points on each axis, in the order in which they are tried, and the most in all.
ORDERS = (18, 27, 40, 60, 90, 135, 200, 300, 450)
MOST_POINTS = 250_000
# Points lie evenly up to about CORE standard deviations, and thin out from there to FARTHEST.
CORE, FARTHEST = 1.5, 40.0
# Further out than this many standard deviations, a second peak could lie unseen between the points.
RESOLVED = 15.0
# This far below the highest ln m(μ), a value is not worth more than three rules.
UNIMPORTANT = 15.0
# The nuisance parameters' posterior is put together from so many slices of equal probability in μ.
SLICES = 8
# Values without their gradients need little memory, so this many batches are evaluated together.
VALUE_BATCHES = 4


class Rule(NamedTuple):
    """A rule on [−1, 1]."""

    nodes: Floats
    weights: Floats


class Quadrature:
    """ln m(μ) of one data set. It remembers the error of each value."""

    def __init__(self, laplace: Laplace) -> None:
        self.laplace = laplace
        self.errors: dict[float, float] = {}
        dimensions = len(laplace.nuisances)
        self.rules = [Rule(*roots_legendre(n)) for n in ORDERS if n**dimensions <= MOST_POINTS]
        self.highest = -math.inf

    def log_marginal(self, mu: Floats) -> Floats:
        if not len(self.laplace.nuisances):
            return self.laplace.log_marginal(mu)
        peaks = list(self.laplace.peaks(mu))
        values = np.array([self._log_integral(peak, self.rules[0]) for peak in peaks])
        self.highest = max(self.highest, values.max())
        for index, peak in enumerate(peaks):
            if math.isfinite(peak.value):
                values[index], self.errors[mu[index]] = self._refined(peak, values[index])
        return values

    def error(self, posterior: Density) -> float:
        """Return the relative error of the values, averaged over the posterior."""
        laplace = self.laplace
        if not self.errors:
            return 0.0
        peak = laplace.peak(float(posterior.quantile(0.5)))
        offsets = (laplace.rivals(peak) - peak.theta)[laplace.nuisances]
        if (peak.squared_distances(offsets) > RESOLVED**2).any():
            return 1.0
        mu, errors = np.array(sorted(self.errors.items())).T
        errors = np.nan_to_num(errors).clip(0, 1)
        return float(posterior.shares @ np.interp(posterior.centres, mu, errors))

    def weighted_points(self, posterior: Density) -> tuple[Floats, Floats]:
        """Return points (nuisances, n) and weights that stand for draws of the posterior."""
        peaks = self.laplace.peaks(posterior.quantile((np.arange(SLICES) + 0.5) / SLICES))
        slices = [self._terms(peak, self.rules[1]) for peak in peaks if math.isfinite(peak.value)]
        points, logs = zip(*slices, strict=True)
        return np.hstack(points), np.concatenate([softmax(own) for own in logs])

    def _refined(self, peak: Peak, value: float) -> tuple[float, float]:
        """Return the integral and its error, from finer rules until two agree."""
        for count, rule in enumerate(self.rules[1:]):
            coarse, value = value, self._log_integral(peak, rule)
            if abs(value - coarse) < TOLERANCE or (count and value < self.highest - UNIMPORTANT):
                break
        return value, abs(value - coarse)

    def _log_integral(self, peak: Peak, rule: Rule) -> float:
        if not math.isfinite(peak.value):
            return -math.inf
        return float(logsumexp(self._terms(peak, rule)[1]))

    def _terms(self, peak: Peak, rule: Rule) -> tuple[Floats, Floats]:
        """Return the points of the product rule, and the logarithm of each one's term."""
        laplace, likelihood = self.laplace, self.laplace.fitter.model.likelihood
        tails, data = laplace.gamma_tails(peak, laplace.data)
        transform = Transform((tails,))
        centre = transform.inverse(peak.theta[laplace.nuisances])
        root = covariance_root(transform.precision(peak.precision, centre))
        bounds = np.array([transform.inverse(side) for side in laplace.bounds])
        x, log_volumes = _product(rule, centre, root, bounds)
        mapped = transform(x)
        theta = peak.theta.repeat(len(log_volumes), axis=1)
        theta[laplace.nuisances] = mapped.theta.clip(*laplace.bounds)
        count = 1 + len(log_volumes) // (VALUE_BATCHES * likelihood.kernel.batch_size)
        chunks = np.array_split(theta, count, axis=1)
        values = np.concatenate([likelihood.at(chunk, data).value for chunk in chunks])
        logs = np.nan_to_num(
            log_volumes + mapped.log_weight - values, nan=-1 / TINY, neginf=-1 / TINY
        )
        return mapped.theta, logs


def _product(rule: Rule, centre: Floats, root: Floats, bounds: Floats) -> tuple[Floats, Floats]:
    """Return points and the logarithms of their volumes.

    Each parameter runs between its own bounds, about its mean given those before it, in
    t = arsinh(standard deviations / CORE).
    """
    points, log_volumes = centre, np.zeros(1)
    for axis in range(len(points)):
        room = (bounds[:, axis] - points[axis]) / root[axis, axis]
        low, high = np.arcsinh(room.clip(-FARTHEST, FARTHEST) / CORE)[..., None]
        t = low + (high - low) * (rule.nodes + 1) / 2
        lengths = root[axis, axis] * CORE * np.cosh(t) * (high - low) / 2 * rule.weights
        log_volumes = (log_volumes[:, None] + np.log(lengths + TINY)).ravel()
        points = points.repeat(len(rule.nodes), axis=1) + np.outer(root[:, axis], CORE * np.sinh(t))
    return points, log_volumes
